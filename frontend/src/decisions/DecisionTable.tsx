import { Anchor, Badge, Card, Group, Table, Text } from "@mantine/core";
import type { Schemas } from "../api/client";
import { ActionBadge } from "../ui/ActionBadge";
import { moment, number, percent } from "../ui/format";
import { StateText } from "../ui/StateText";

type Decision = Schemas["LoggedDecision"];

export function DecisionTable({
  decisions,
  onOpen,
}: {
  decisions: Decision[];
  onOpen: (decision: Decision) => void;
}) {
  return (
    <Card padding="xs">
      <Table layout="fixed" className="stacked">
        <Table.Thead>
          <Table.Tr>
            <Table.Th>Text</Table.Th>
            <Table.Th w={{ base: "42%", md: "26%" }}>Decision</Table.Th>
            <Table.Th w={88} ta="right" visibleFrom="md">
              Probability
            </Table.Th>
            <Table.Th w={112} visibleFrom="xs">
              Feedback
            </Table.Th>
            <Table.Th w={168} visibleFrom="lg">
              When
            </Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {decisions.map((decision) => (
            <Table.Tr key={decision.id} className="clickable">
              <Table.Td>
                <Anchor
                  component="button"
                  className="target"
                  c="inherit"
                  underline="never"
                  ta="left"
                  onClick={() => onOpen(decision)}
                >
                  <Text component="span" lineClamp={2} className="verbatim">
                    <StateText state={decision.state} />
                  </Text>
                </Anchor>
              </Table.Td>
              <Table.Td>
                <Group gap={4}>
                  <ActionBadge action={decision.action} />
                  {decision.abstain && <Badge color="yellow">Abstained</Badge>}
                </Group>
              </Table.Td>
              <Table.Td ta="right" visibleFrom="md">
                {percent(decision.probabilities[decision.action])}
              </Table.Td>
              <Table.Td visibleFrom="xs">
                <Outcome decision={decision} />
              </Table.Td>
              <Table.Td c="dimmed" fz="xs" visibleFrom="lg">
                {moment(decision.created_at)}
              </Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Card>
  );
}

function Outcome({ decision: { feedback, action } }: { decision: Decision }) {
  if (!feedback) return null;
  if (feedback.correct_action === undefined)
    return <Badge color="gray">Reward {number(feedback.reward)}</Badge>;
  return feedback.correct_action === action ? (
    <Badge color="teal">Right</Badge>
  ) : (
    <Badge color="red">Wrong</Badge>
  );
}
