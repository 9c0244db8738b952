import { Table } from "@mantine/core";
import { stateText } from "./format";

/** Named values, without those that are missing. */
export function Details({ details }: { details: Record<string, unknown> }) {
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
