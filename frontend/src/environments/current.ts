import { createContext, use } from "react";
import type { Environment } from "../api/environments";

export const CurrentEnvironment = createContext<Environment | null>(null);

/** The environment whose page is open, as it was last saved. */
export function useEnvironment(): Environment {
  const environment = use(CurrentEnvironment);
  if (!environment) throw new Error("This page is not under an environment's route.");
  return environment;
}

export function pathTo(environment: string, page?: string): string {
  return `/environments/${environment}${page ? `/${page}` : ""}`;
}
