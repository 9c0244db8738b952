import type { Schemas } from "../api/client";
import type { Bar } from "../ui/Bars";
import { percent } from "../ui/format";

const LISTED = 5;

/** The likeliest actions first. JavaScript reorders an object's keys that look like numbers. */
export function likeliest(decision: Pick<Schemas["Decision"], "probabilities">, limit: number) {
  return Object.entries(decision.probabilities)
    .map(([name, probability]) => ({ name, probability }))
    .sort((one, other) => other.probability - one.probability)
    .slice(0, limit);
}

/** The likeliest actions and the chosen one, which may be far down if it was drawn at random. */
export function probabilityBars(
  decision: Pick<Schemas["Decision"], "action" | "probabilities">,
): Bar[] {
  return likeliest(decision, Infinity)
    .filter(({ name }, rank) => rank < LISTED || name === decision.action)
    .map(({ name, probability }) => ({
      name,
      share: probability,
      figure: percent(probability),
      muted: name !== decision.action,
    }));
}
