import { Anchor, Badge, Group, Table, Text } from "@mantine/core";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { useEnvironment } from "../environments/current";
import { modelName, moment, number, percent } from "../ui/format";
import { Panel } from "../ui/Panel";
import { outcomeOf } from "./outcomes";

export function JobTable({ jobs }: { jobs: Schemas["Job"][] }) {
  const { adapter: inUse } = useEnvironment();
  return (
    <Panel title="Training runs">
      <Table>
        <Table.Thead>
          <Table.Tr>
            <Table.Th>Run</Table.Th>
            <Table.Th>Result</Table.Th>
            <Table.Th ta="right" visibleFrom="xs">
              Examples
            </Table.Th>
            <Table.Th ta="right" visibleFrom="xs">
              Accuracy
            </Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {jobs.map((job) => (
            <Table.Tr key={job.id} className="clickable">
              <Table.Td>
                <Anchor component={Link} to={job.id} className="target" size="sm" fw={500}>
                  {job.adapter ? modelName(job.adapter) : "Training run"}
                </Anchor>
                <Text size="xs" c="dimmed">
                  {moment(job.created_at)}
                </Text>
              </Table.Td>
              <Table.Td>
                <Group gap={4}>
                  <Badge color={outcomeOf(job).colour}>{outcomeOf(job).label}</Badge>
                  {inUse && job.adapter === inUse && <Badge>In use</Badge>}
                </Group>
              </Table.Td>
              <Table.Td ta="right" visibleFrom="xs">
                {number(job.report?.training.labels)}
              </Table.Td>
              <Table.Td ta="right" visibleFrom="xs">
                {percent(job.report?.labels?.accuracy)}
              </Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Panel>
  );
}
