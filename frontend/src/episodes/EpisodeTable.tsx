import { Anchor, Badge, Card, Group, Table, Text } from "@mantine/core";
import { Link } from "react-router";
import { SOURCES } from "../decisions/wording";
import { count, modelName, moment, number } from "../ui/format";
import type { Episode } from "./episodes";

interface Props {
  episodes: Episode[];
  onGroup: (group: string) => void;
}

export function EpisodeTable({ episodes, onGroup }: Props) {
  return (
    <Card padding="xs">
      <Table layout="fixed" className="stacked">
        <Table.Thead>
          <Table.Tr>
            <Table.Th>Goal</Table.Th>
            <Table.Th w="18%">Group</Table.Th>
            <Table.Th w={156}>Progress</Table.Th>
            <Table.Th w={96} ta="right">
              Total reward
            </Table.Th>
            <Table.Th w={148} pl="lg" visibleFrom="lg">
              Played by
            </Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {episodes.map((episode) => (
            <Row key={episode.id} episode={episode} onGroup={onGroup} />
          ))}
        </Table.Tbody>
      </Table>
    </Card>
  );
}

function Row({ episode, onGroup }: { episode: Episode } & Pick<Props, "onGroup">) {
  const { id, goal, group, steps, ended_at, total_reward, adapter, source, created_at } = episode;
  return (
    <Table.Tr className="clickable">
      <Table.Td>
        <Anchor component={Link} to={id} className="target" c="inherit" underline="never">
          <Text
            component="span"
            lineClamp={2}
            className="verbatim"
            fs={goal ? undefined : "italic"}
          >
            {goal ?? "No goal was given"}
          </Text>
        </Anchor>
        <Text size="xs" c="dimmed">
          {moment(created_at)} · {SOURCES[source]}
        </Text>
      </Table.Td>
      <Table.Td>
        {group && (
          <Anchor
            component="button"
            size="sm"
            display="block"
            pos="relative"
            maw="100%"
            truncate
            title={`Show only ${group}`}
            onClick={() => onGroup(group)}
          >
            {group}
          </Anchor>
        )}
      </Table.Td>
      <Table.Td>
        <Group gap={6}>
          <Badge color={ended_at ? "gray" : "yellow"}>{ended_at ? "Ended" : "Open"}</Badge>
          {count(steps, "step")}
        </Group>
      </Table.Td>
      <Table.Td ta={{ base: "left", xs: "right" }}>
        <Text component="span" c="dimmed" hiddenFrom="xs">
          Total reward{" "}
        </Text>
        {number(total_reward)}
      </Table.Td>
      <Table.Td pl="lg" c="dimmed" visibleFrom="lg">
        {modelName(adapter)}
      </Table.Td>
    </Table.Tr>
  );
}
