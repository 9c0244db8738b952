import { Drawer, Stack } from "@mantine/core";
import { useState } from "react";
import { Allowed } from "../access/Allowed";
import type { Schemas } from "../api/client";
import { Details } from "../ui/Details";
import { modelName, moment } from "../ui/format";
import { Answer } from "./Answer";
import { DeleteDecision } from "./DeleteDecision";
import { Neighbours } from "./Neighbours";
import { StateQuote } from "./StateQuote";
import { SOURCES } from "./wording";

type Decision = Schemas["LoggedDecision"];

export function DecisionDrawer({
  decision,
  onClose,
}: {
  decision: Decision | undefined;
  onClose: () => void;
}) {
  // Escape closes every open dialog, and Mantine's stacks cannot put a modal over a drawer.
  const [asking, setAsking] = useState(false);
  return (
    <Drawer
      opened={decision !== undefined}
      onClose={onClose}
      closeOnEscape={!asking}
      title="Decision"
    >
      {decision && (
        <Stack gap="lg" key={decision.id}>
          <StateQuote state={decision.state} />
          <Answer
            decision={decision}
            milliseconds={decision.latency_ms}
            label={decision.feedback?.correct_action}
          />
          <Neighbours decision={decision.id} />
          <Details details={detailsOf(decision)} />
          <Allowed scope="write">
            <DeleteDecision id={decision.id} onAsking={setAsking} onDeleted={onClose} />
          </Allowed>
        </Stack>
      )}
    </Drawer>
  );
}

function detailsOf(decision: Decision) {
  return {
    When: moment(decision.created_at),
    Source: SOURCES[decision.source],
    "Decided by": `${modelName(decision.adapter)}, on version ${decision.version}`,
    Reward: decision.feedback?.reward,
    "Other system": decision.incumbent,
    "Your id": decision.external_id,
    Metadata: decision.metadata,
    Id: decision.id,
  };
}
