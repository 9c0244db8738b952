import { Group, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { ActionBadge } from "../ui/ActionBadge";
import { count, number, percent, stateText } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Panel";

export function Neighbours({ decision: id }: { decision: string }) {
  const query = useQuery({
    queryKey: ["neighbours", id],
    queryFn: () => answer(api.GET("/v1/decisions/{id}/neighbours", { params: { path: { id } } })),
    refetchInterval: ({ state: { data } }) =>
      data && data.searched < data.labelled ? 1500 : false,
  });
  return (
    <Panel
      title="Similar examples"
      hint="The labelled texts that are most like this one. A trained model tends to follow them."
    >
      <Loaded query={query}>
        {({ neighbours, searched, labelled }) => (
          <Stack>
            {neighbours.map(({ state, action, similarity }, at) => (
              <div key={at}>
                <Text lineClamp={3} className="verbatim">
                  {stateText(state)}
                </Text>
                <Group gap="xs" mt={4} wrap="nowrap">
                  <ActionBadge action={action} />
                  <Text size="xs" c="dimmed" flex="none">
                    {percent(Math.max(similarity, 0))} alike
                  </Text>
                </Group>
              </div>
            ))}
            {labelled === 0 && (
              <Text c="dimmed">
                There are no examples yet, so Dyad goes by the actions’ names and descriptions.
              </Text>
            )}
            {searched < labelled && (
              <Text c="dimmed" role="status">
                Still looking: {number(searched)} of {count(labelled, "example")} searched.
              </Text>
            )}
          </Stack>
        )}
      </Loaded>
    </Panel>
  );
}
