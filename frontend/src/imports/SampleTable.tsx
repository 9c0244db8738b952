import { Table, Text } from "@mantine/core";
import type { Preview } from "./requests";

export function SampleTable({ preview: { columns, sample } }: { preview: Preview }) {
  return (
    <Table.ScrollContainer
      minWidth={columns.length * 120}
      type="native"
      tabIndex={0}
      role="group"
      aria-label="The first rows"
    >
      <Table withTableBorder withColumnBorders verticalSpacing={6}>
        <Table.Thead bg="var(--canvas)">
          <Table.Tr>
            {columns.map((column, at) => (
              <Table.Th key={at}>{column}</Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {sample.slice(0, 5).map((row, line) => (
            <Table.Tr key={line}>
              {columns.map((_, at) => (
                <Table.Td key={at}>
                  <Text lineClamp={1} className="verbatim">
                    {row[at]}
                  </Text>
                </Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Table.ScrollContainer>
  );
}
