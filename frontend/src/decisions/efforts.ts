import type { Schemas } from "../api/client";

export const EFFORTS: Record<Schemas["Effort"], string> = {
  auto: "Automatic",
  fast: "Fast",
  standard: "Standard",
  think: "Think",
};
