import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

// The browser's own Host header is passed on, so that the gateway sees one origin.
const gateway = { target: process.env.DYAD_URL ?? "http://127.0.0.1:8080" };

export default defineConfig({
  plugins: [react()],
  server: { proxy: { "/v1": gateway, "/openapi.json": gateway } },
  build: {
    reportCompressedSize: false,
    // React with the components, and the charts, are each one chunk of over 500 kB.
    chunkSizeWarningLimit: 700,
    license: { fileName: "licences.md" },
  },
});
