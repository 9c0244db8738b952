import { Button, Table } from "@mantine/core";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { number, percent } from "../ui/format";
import { Panel } from "../ui/Panel";

export function ActionFigures({ actions }: { actions: Schemas["ActionFigures"][] }) {
  const [limit, setLimit] = useState(8);
  const weakestFirst = actions.toSorted((one, other) => (one.recall ?? 1) - (other.recall ?? 1));
  return (
    <Panel title="Action by action" hint="The weakest first. More examples of these help the most.">
      <Table verticalSpacing="xs">
        <Table.Thead>
          <Table.Tr>
            <Table.Th>Action</Table.Th>
            <Table.Th ta="right" visibleFrom="xs">
              Examples
            </Table.Th>
            <Table.Th ta="right">Found before</Table.Th>
            <Table.Th ta="right">Found now</Table.Th>
            <Table.Th ta="right" visibleFrom="xs">
              Right when chosen
            </Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {weakestFirst
            .slice(0, limit)
            .map(({ action, rows, recall_before, recall, precision }) => (
              <Table.Tr key={action}>
                <Table.Td className="verbatim">{action}</Table.Td>
                <Table.Td ta="right" visibleFrom="xs">
                  {number(rows)}
                </Table.Td>
                <Table.Td ta="right" c="dimmed">
                  {percent(recall_before)}
                </Table.Td>
                <Table.Td ta="right" fw={600}>
                  {percent(recall)}
                </Table.Td>
                <Table.Td ta="right" visibleFrom="xs">
                  {percent(precision)}
                </Table.Td>
              </Table.Tr>
            ))}
        </Table.Tbody>
      </Table>
      {actions.length > limit && (
        <Button variant="default" mx="auto" onClick={() => setLimit(limit + 100)}>
          Show more
        </Button>
      )}
    </Panel>
  );
}
