import type { Schemas } from "../api/client";

/** The likeliest actions first. JavaScript reorders an object's keys that look like numbers. */
export function likeliest(decision: Pick<Schemas["Decision"], "probabilities">, limit: number) {
  return Object.entries(decision.probabilities)
    .map(([name, probability]) => ({ name, probability }))
    .sort((one, other) => other.probability - one.probability)
    .slice(0, limit);
}
