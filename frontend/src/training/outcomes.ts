import type { Schemas } from "../api/client";

interface Outcome {
  label: string;
  colour: string;
}

export const VERDICTS: Record<Schemas["Verdict"], Outcome & { headline: string }> = {
  better: {
    label: "Better",
    colour: "teal",
    headline: "This model is better than the one it was tested against",
  },
  rejected: { label: "Not better", colour: "red", headline: "This model did not pass its test" },
  needs_canary: {
    label: "Needs a canary",
    colour: "yellow",
    headline: "Only live traffic can tell whether this model is better",
  },
  too_little_evidence: {
    label: "Too early to tell",
    colour: "yellow",
    headline: "It is too early to tell whether this model is better",
  },
};

const STATUSES: Record<Schemas["JobStatus"], Outcome> = {
  queued: { label: "Waiting", colour: "gray" },
  running: { label: "Training", colour: "indigo" },
  succeeded: { label: "Finished", colour: "gray" },
  failed: { label: "Failed", colour: "red" },
  cancelled: { label: "Cancelled", colour: "gray" },
};

export function outcomeOf({ report, status }: Schemas["Job"]): Outcome {
  return report ? VERDICTS[report.gate.verdict] : STATUSES[status];
}
