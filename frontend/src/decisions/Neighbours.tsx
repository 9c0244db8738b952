import { Group, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { answer, api, byId } from "../api/client";
import { ActionBadge } from "../ui/ActionBadge";
import { count, number, percent } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Panel";
import { StateText } from "../ui/StateText";

export function Neighbours({ decision: id }: { decision: string }) {
  const query = useQuery({
    queryKey: ["neighbours", id],
    queryFn: () => answer(api.GET("/v1/decisions/{id}/neighbours", byId(id))),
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
                  <StateText state={state} />
                </Text>
                <Group gap="xs" mt={4} wrap="nowrap">
                  <ActionBadge action={action} />
                  <Text size="xs" c="dimmed" flex="none">
                    {percent(Math.max(similarity, 0))} alike
                  </Text>
                </Group>
              </div>
            ))}
            {labelled === 0 && <WhyNone decision={id} />}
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

function WhyNone({ decision: id }: { decision: string }) {
  const query = useQuery({
    queryKey: ["decision", id],
    queryFn: () => answer(api.GET("/v1/decisions/{id}", byId(id))),
  });
  return (
    <Loaded query={query}>
      {({ state }) => (
        <Text c="dimmed">
          {state === null
            ? "Dyad cannot look for any, because it did not store this text."
            : "There are no examples yet, so Dyad goes by the actions’ names and descriptions."}
        </Text>
      )}
    </Loaded>
  );
}
