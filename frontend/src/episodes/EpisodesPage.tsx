import { Button, Card, Group, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Footprints, Search, SearchX } from "lucide-react";
import { lazy, Suspense } from "react";
import { useSearchParams } from "react-router";
import { pathTo, useEnvironment } from "../environments/current";
import { Empty } from "../ui/Empty";
import { Form } from "../ui/Form";
import { LinkButton } from "../ui/LinkButton";
import { Loaded, Loading } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { ShowMore } from "../ui/ShowMore";
import { AgentSnippets } from "./AgentSnippets";
import { episodesQuery } from "./episodes";
import { EpisodeTable } from "./EpisodeTable";

const Trend = lazy(() => import("./Trend"));

const LEAST_FOR_A_TREND = 5;

export default function EpisodesPage() {
  const { name } = useEnvironment();
  const [search, setSearch] = useSearchParams();
  const group = search.get("group") ?? "";
  const setGroup = (group: string) => setSearch(group ? { group } : {});
  const query = useInfiniteQuery(episodesQuery(name, group));
  const ended = query.data?.filter((episode) => episode.ended_at) ?? [];
  return (
    <Page
      title="Episodes"
      lead="Each try of the agent at a task, newest first. Open one to follow its steps."
    >
      {!group && query.data?.length === 0 ? (
        <Welcome />
      ) : (
        <>
          <GroupFilter key={group} group={group} onChange={setGroup} />
          <Loaded query={query}>
            {(episodes) =>
              episodes.length > 0 ? (
                <Suspense fallback={<Loading />}>
                  {ended.length >= LEAST_FOR_A_TREND && <Trend episodes={ended} />}
                  <EpisodeTable episodes={episodes} onGroup={setGroup} />
                </Suspense>
              ) : (
                <Empty icon={SearchX} title="No episode is in this group">
                  The whole name has to match.
                </Empty>
              )
            }
          </Loaded>
          <ShowMore query={query} />
        </>
      )}
    </Page>
  );
}

function GroupFilter({ group, onChange }: { group: string; onChange: (group: string) => void }) {
  const [typed, setTyped] = useInputState(group);
  return (
    <Card padding="sm">
      <Form onSubmit={() => onChange(typed)}>
        <Group gap="xs">
          <TextInput
            aria-label="Group"
            placeholder="The name of a group"
            leftSection={<Search size={16} />}
            flex="1 1 10rem"
            value={typed}
            onChange={setTyped}
          />
          <Button type="submit" variant="default">
            Filter
          </Button>
          {group && (
            <Button variant="subtle" onClick={() => onChange("")}>
              Show all
            </Button>
          )}
        </Group>
      </Form>
    </Card>
  );
}

function Welcome() {
  const { name } = useEnvironment();
  return (
    <>
      <Empty
        icon={Footprints}
        title="No episodes yet"
        next={<LinkButton to={pathTo(name, "playground")}>Play one in the playground</LinkButton>}
      >
        Your software starts an episode, sends an observation for each step, and ends it with a
        reward. Give several tries at one task the same group, and Dyad can learn from them.
      </Empty>
      <AgentSnippets />
    </>
  );
}
