import type { Schemas } from "../api/client";

export const EFFORTS: Record<Schemas["Effort"], string> = {
  auto: "Automatic",
  fast: "Fast",
  standard: "Standard",
  think: "Think",
};

export const SOURCES: Record<Schemas["Source"], string> = {
  live: "Live",
  playground: "Playground",
  eval: "Evaluation",
};
