import type { Schemas } from "../api/client";

const FOR_AGENTS = ["episodes"];
/** The overview's route is empty. */
const FOR_SINGLE_DECISIONS = ["", "examples", "decisions", "review"];

/** Whether this kind of environment has the page. An unknown kind has those that all have. */
export function hasPage(kind: Schemas["Kind"] | undefined, page: string): boolean {
  if (FOR_AGENTS.includes(page)) return kind === "agent";
  return !FOR_SINGLE_DECISIONS.includes(page) || (kind !== undefined && kind !== "agent");
}
