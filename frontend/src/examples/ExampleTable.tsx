import { Table, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { ActionBadge } from "../ui/ActionBadge";
import { StateText } from "../ui/StateText";

interface Props<Example> {
  examples: Example[];
  /** A third column. */
  extra?: { heading: string; cell: (example: Example) => ReactNode };
}

export function ExampleTable<Example extends { state: unknown; action?: string | null }>({
  examples,
  extra,
}: Props<Example>) {
  return (
    <Table layout="fixed" className="stacked">
      <Table.Thead>
        <Table.Tr>
          <Table.Th>Text</Table.Th>
          <Table.Th w={{ base: "42%", md: "30%" }}>Right answer</Table.Th>
          {extra && (
            <Table.Th w={96} ta="right" visibleFrom="xs">
              {extra.heading}
            </Table.Th>
          )}
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {examples.map((example, at) => (
          <Table.Tr key={at}>
            <Table.Td>
              <Text lineClamp={4} className="verbatim">
                <StateText state={example.state} />
              </Text>
            </Table.Td>
            <Table.Td>
              <ActionBadge action={example.action} />
            </Table.Td>
            {extra && (
              <Table.Td c="dimmed" ta="right" visibleFrom="xs">
                {extra.cell(example)}
              </Table.Td>
            )}
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}
