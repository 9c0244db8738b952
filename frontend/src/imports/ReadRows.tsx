import { Badge, Group, Table, Text } from "@mantine/core";
import { ExampleTable } from "../examples/ExampleTable";
import { count, number } from "../ui/format";
import { Panel } from "../ui/Panel";
import type { Kind, Preview } from "./requests";

const LISTED_LABELS = 12;
const LISTED_ROWS = 3;

/** The file as the import would store it. */
export function ReadRows({ kind, preview }: { kind: Kind; preview: Preview }) {
  const { rows, labels, examples, actions } = preview;
  if (kind === "actions") {
    return (
      <Panel title={`Read ${count(rows, "row")}`} hint="These are the first actions.">
        <Table layout="fixed">
          <Table.Tbody>
            {actions.slice(0, LISTED_ROWS).map(({ name, description, examples }) => (
              <Table.Tr key={name}>
                <Table.Th scope="row" fw={500} className="verbatim">
                  {name}
                </Table.Th>
                <Table.Td w="50%">
                  <Text c="dimmed" lineClamp={2}>
                    {description}
                  </Text>
                </Table.Td>
                <Table.Td c="dimmed" ta="right" visibleFrom="xs">
                  {count(examples?.length ?? 0, "example")}
                </Table.Td>
              </Table.Tr>
            ))}
          </Table.Tbody>
        </Table>
      </Panel>
    );
  }
  return (
    <Panel
      title={`Read ${count(rows, "row")}`}
      hint="The answers in the file, and how often each occurs."
    >
      <Group gap={6}>
        {labels.slice(0, LISTED_LABELS).map(({ name, rows }) => (
          <Badge
            key={name ?? ""}
            size="lg"
            color="gray"
            fw={500}
            rightSection={<b>{number(rows)}</b>}
          >
            {name ?? "(no answer)"}
          </Badge>
        ))}
        {labels.length > LISTED_LABELS && (
          <Text c="dimmed">and {number(labels.length - LISTED_LABELS)} more</Text>
        )}
      </Group>
      <ExampleTable examples={examples.slice(0, LISTED_ROWS)} />
    </Panel>
  );
}
