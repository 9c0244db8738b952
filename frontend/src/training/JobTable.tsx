import { Anchor, Badge, Group, Table, Text } from "@mantine/core";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { useEnvironment } from "../environments/current";
import { modelName, moment, number, percent } from "../ui/format";
import { Panel } from "../ui/Panel";
import { outcomeOf } from "./outcomes";

export function JobTable({ jobs }: { jobs: Schemas["Job"][] }) {
  const { adapter: inUse, type } = useEnvironment();
  const isAgent = type === "agent";
  return (
    <Panel title="Training runs">
      <Table>
        <Table.Thead>
          <Table.Tr>
            <Table.Th>Run</Table.Th>
            <Table.Th>Result</Table.Th>
            <Table.Th ta="right" visibleFrom="xs">
              {isAgent ? "Episodes" : "Examples"}
            </Table.Th>
            <Table.Th ta="right" visibleFrom="xs">
              {isAgent ? "Estimated reward" : "Accuracy"}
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
                {number(job.report?.training[isAgent ? "rewards" : "labels"])}
              </Table.Td>
              <Table.Td ta="right" visibleFrom="xs">
                {isAgent
                  ? number(job.report?.off_policy?.after.snips.value)
                  : percent(job.report?.labels?.accuracy)}
              </Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Panel>
  );
}
