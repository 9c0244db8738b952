import { SimpleGrid, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { ArrowLeft } from "lucide-react";
import { useNavigate, useParams } from "react-router";
import { Allowed } from "../access/Allowed";
import { cache, keyOf } from "../api/cache";
import { answer, api, byId, hasStatus } from "../api/client";
import { SOURCES } from "../decisions/wording";
import { pathTo, useEnvironment } from "../environments/current";
import { NotFound } from "../shell/Fallbacks";
import { Confirm } from "../ui/Confirm";
import { Details } from "../ui/Details";
import { modelName, moment, number } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Panel } from "../ui/Panel";
import { Stat } from "../ui/Stat";
import { episodeQuery, isOpenInPlayground, type Episode } from "./episodes";
import { Timeline } from "./Timeline";

export default function EpisodePage() {
  const { name } = useEnvironment();
  const { episode: id = "" } = useParams();
  const query = useQuery(episodeQuery(name, id));
  const episode = query.data;
  if (hasStatus(query.error, 404) || (episode && episode.environment !== name)) return <NotFound />;
  const tools = (
    <>
      <LinkButton
        to={pathTo(name, "episodes")}
        variant="default"
        leftSection={<ArrowLeft size={16} />}
      >
        All episodes
      </LinkButton>
      {episode && isOpenInPlayground(episode) && (
        <LinkButton to={pathTo(name, `playground?episode=${episode.id}`)}>
          Go on in the playground
        </LinkButton>
      )}
    </>
  );
  return (
    <Page
      title="Episode"
      lead={episode && `Started on ${moment(episode.created_at)}.`}
      tools={tools}
    >
      <Loaded query={query}>
        {(episode) => (
          <>
            <Figures episode={episode} />
            <Panel title="What happened">
              <Timeline episode={episode} />
              {episode.steps === 0 && <Text c="dimmed">The agent has taken no step.</Text>}
            </Panel>
            <Panel title="Details">
              <Details
                details={{
                  Group: episode.group,
                  Source: SOURCES[episode.source],
                  "Played by": `${modelName(episode.adapter)}, on version ${episode.version}`,
                  Temperature: number(episode.temperature),
                  Metadata: episode.metadata,
                  Id: episode.id,
                }}
              />
              <Allowed scope="write">
                <DeleteEpisode id={episode.id} />
              </Allowed>
            </Panel>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Figures({ episode: { total_reward, reward, steps, ended_at } }: { episode: Episode }) {
  return (
    <SimpleGrid cols={2} spacing="lg">
      <Stat
        label="Total reward"
        value={number(total_reward)}
        note={
          reward == null
            ? "From its steps alone"
            : `${number(reward)} for the episode, ${number(total_reward - reward)} for its steps`
        }
      />
      <Stat
        label="Steps"
        value={number(steps)}
        note={ended_at ? `Ended on ${moment(ended_at)}` : "Still open"}
      />
    </SimpleGrid>
  );
}

function DeleteEpisode({ id }: { id: string }) {
  const { name } = useEnvironment();
  const navigate = useNavigate();
  const remove = async () => {
    await answer(api.DELETE("/v1/episodes/{id}", byId(id)));
    cache.removeQueries({ queryKey: keyOf(name, "episodes", "list") });
    // A page that lingers would read the episode again.
    await navigate(pathTo(name, "episodes"), { replace: true, flushSync: true });
    cache.removeQueries({ queryKey: episodeQuery(name, id).queryKey });
  };
  return (
    <Confirm
      label="Delete episode"
      variant="light"
      color="red"
      mr="auto"
      danger
      question="Delete this episode?"
      act={remove}
      done="The episode is deleted."
    >
      Its steps and rewards go with it, and this cannot be undone. Models that have learned from it
      stay as they are.
    </Confirm>
  );
}
