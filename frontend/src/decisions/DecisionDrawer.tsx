import { Drawer, Stack, Table } from "@mantine/core";
import { Allowed } from "../access/Allowed";
import type { Schemas } from "../api/client";
import { modelName, moment, stateText } from "../ui/format";
import { Answer } from "./Answer";
import { DeleteDecision } from "./DeleteDecision";
import { SOURCES } from "./FilterBar";
import { Neighbours } from "./Neighbours";
import { StateQuote } from "./StateQuote";

type Decision = Schemas["LoggedDecision"];

export function DecisionDrawer({
  decision,
  onClose,
}: {
  decision: Decision | undefined;
  onClose: () => void;
}) {
  return (
    <Drawer opened={decision !== undefined} onClose={onClose} title="Decision">
      {decision && (
        <Stack gap="lg" key={decision.id}>
          <StateQuote state={decision.state} />
          <Answer
            decision={decision}
            milliseconds={decision.latency_ms}
            label={decision.feedback?.correct_action}
          />
          <Neighbours decision={decision.id} />
          <Details decision={decision} />
          <Allowed scope="write">
            <DeleteDecision id={decision.id} onDeleted={onClose} />
          </Allowed>
        </Stack>
      )}
    </Drawer>
  );
}

function Details({ decision }: { decision: Decision }) {
  const details = {
    When: moment(decision.created_at),
    Source: SOURCES[decision.source],
    "Decided by": `${modelName(decision.adapter)}, on version ${decision.version}`,
    Reward: decision.feedback?.reward,
    "Other system": decision.incumbent,
    "Your id": decision.external_id,
    Metadata: decision.metadata,
    Id: decision.id,
  };
  return (
    <Table layout="fixed" verticalSpacing={6}>
      <Table.Tbody>
        {Object.entries(details)
          .filter(([, value]) => value != null)
          .map(([label, value]) => (
            <Table.Tr key={label}>
              <Table.Th scope="row" w={120} fw={400} c="dimmed">
                {label}
              </Table.Th>
              <Table.Td className="verbatim">{stateText(value)}</Table.Td>
            </Table.Tr>
          ))}
      </Table.Tbody>
    </Table>
  );
}
