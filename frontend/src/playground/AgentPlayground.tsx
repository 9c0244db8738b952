import { Button, Card, Group, Stack, Textarea } from "@mantine/core";
import { getHotkeyHandler, useInputState } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useSearchParams } from "react-router";
import { answer, api, within } from "../api/client";
import { pathTo, useEnvironment } from "../environments/current";
import { AgentSnippets } from "../episodes/AgentSnippets";
import { episodeQuery, isOpenInPlayground } from "../episodes/episodes";
import { Timeline } from "../episodes/Timeline";
import { Choice } from "../ui/Choice";
import { Failure } from "../ui/Failure";
import { count, modelName, number } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Panel } from "../ui/Panel";
import { useModels } from "./models";
import { RewardForm } from "./RewardForm";
import { StepForm } from "./StepForm";

export function AgentPlayground() {
  // The episode is in the address, so that it outlasts a reload.
  const [search, setSearch] = useSearchParams();
  const id = search.get("episode");
  return (
    <Page
      title="Playground"
      lead="Tell the agent what it sees, step by step, and see what it does. Training leaves these episodes out."
      tools={
        id && (
          <Button variant="default" onClick={() => setSearch({})}>
            New episode
          </Button>
        )
      }
    >
      {id ? <Play key={id} id={id} /> : <Start onStarted={(episode) => setSearch({ episode })} />}
      <AgentSnippets />
    </Page>
  );
}

function Start({ onStarted }: { onStarted: (episode: string) => void }) {
  const { name, adapter } = useEnvironment();
  const models = useModels();
  const [goal, setGoal] = useInputState("");
  const [model, setModel] = useState("");
  const starting = useMutation({
    mutationFn: () => {
      const body = {
        goal: goal.trim() ? goal : undefined,
        adapter: model || undefined,
        source: "playground" as const,
      };
      return answer(api.POST("/v1/environments/{name}/episodes", { ...within(name), body }));
    },
  });
  const start = () => {
    if (!starting.isPending) starting.mutate(undefined, { onSuccess: ({ id }) => onStarted(id) });
  };
  return (
    <Card>
      <Stack>
        <Textarea
          label="Goal"
          description="What the agent is to do. Without one, the first observation stands for it."
          autosize
          minRows={2}
          maxRows={12}
          value={goal}
          onChange={setGoal}
          onKeyDown={getHotkeyHandler([["mod+Enter", start]])}
        />
        <Failure title="The episode did not start" error={starting.error} />
        <Group align="flex-end" gap="sm">
          {models && (
            <Choice
              label="Model"
              flex={{ base: "100%", xs: "0 1 14rem" }}
              options={{ "": `In use: ${modelName(adapter)}`, ...models }}
              value={model}
              onChange={setModel}
            />
          )}
          <Button ml="auto" title="Ctrl+Enter" loading={starting.isPending} onClick={start}>
            Start episode
          </Button>
        </Group>
      </Stack>
    </Card>
  );
}

function Play({ id }: { id: string }) {
  const { name } = useEnvironment();
  return (
    <Loaded query={useQuery(episodeQuery(name, id))}>
      {(episode) => (
        <>
          <Panel
            title={episode.ended_at ? "The episode has ended" : "The episode so far"}
            hint={`${modelName(episode.adapter)} took ${count(episode.steps, "step")}, for a total reward of ${number(episode.total_reward)}.`}
            tools={
              <LinkButton
                to={pathTo(episode.environment, `episodes/${episode.id}`)}
                variant="default"
                size="xs"
              >
                Details
              </LinkButton>
            }
          >
            <Timeline episode={episode} />
          </Panel>
          {episode.environment === name && isOpenInPlayground(episode) && (
            <>
              <StepForm episode={episode} />
              {episode.steps > 0 && <RewardForm episode={episode} />}
            </>
          )}
        </>
      )}
    </Loaded>
  );
}
