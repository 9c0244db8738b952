import { Button, Group, Loader, Text } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { ScrollText, SearchX } from "lucide-react";
import { useEffect, useState } from "react";
import { keyOf, paged } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";
import { pathTo, useEnvironment } from "../environments/current";
import { Empty } from "../ui/Empty";
import { ExportMenu } from "../ui/ExportMenu";
import { LinkButton } from "../ui/LinkButton";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { DecisionDrawer } from "./DecisionDrawer";
import { DecisionTable } from "./DecisionTable";
import { FilterBar } from "./FilterBar";
import { toQuery, useFilters, type Filters } from "./filters";

const PAGE = 50;

function logQuery(name: string, filters: Filters) {
  return paged(
    keyOf(name, "decisions", filters),
    (cursor) => {
      const params = { path: { name }, query: { ...toQuery(filters), cursor, limit: PAGE } };
      return answer(api.GET("/v1/environments/{name}/decisions", { params }));
    },
    (page) => page.decisions,
  );
}

export default function DecisionsPage() {
  const { name } = useEnvironment();
  const { filters } = useFilters();
  return (
    <Page
      title="Decisions"
      lead="Everything Dyad has decided here, newest first. Open one to see why, or to correct it."
      tools={
        <ExportMenu
          environment={name}
          route="decisions/export"
          formats={["csv", "jsonl"]}
          filters={toQuery(filters)}
        />
      }
    >
      <FilterBar />
      <Log key={JSON.stringify(filters)} />
    </Page>
  );
}

function Log() {
  const { name } = useEnvironment();
  const { filters, active } = useFilters();
  const query = useInfiniteQuery(logQuery(name, filters));
  const [wanted, setWanted] = useState(PAGE);
  const [opened, setOpened] = useState<Schemas["LoggedDecision"]>();

  // The server searches for a bounded time, so a page may be short although more matches follow.
  const { data = [], hasNextPage, isFetching, isError, fetchNextPage, dataUpdatedAt } = query;
  const searching = hasNextPage && data.length < wanted && !isError;
  useEffect(() => {
    if (searching && !isFetching) void fetchNextPage();
  }, [searching, isFetching, fetchNextPage, dataUpdatedAt]);

  const empty = active ? (
    <Empty icon={SearchX} title="No decision matches">
      Try fewer filters.
    </Empty>
  ) : (
    <Empty
      icon={ScrollText}
      title="No decisions yet"
      next={<LinkButton to={pathTo(name, "playground")}>Try it in the playground</LinkButton>}
    >
      Each decision is logged here, whether it comes from your software or from the playground.
    </Empty>
  );
  return (
    <>
      <Loaded query={query}>
        {(decisions) =>
          decisions.length > 0 ? (
            <DecisionTable decisions={decisions} onOpen={setOpened} />
          ) : (
            !hasNextPage && empty
          )
        }
      </Loaded>
      {searching && (
        <Group justify="center" gap="xs" role="status">
          <Loader size="xs" />
          <Text c="dimmed">Searching older decisions…</Text>
        </Group>
      )}
      {hasNextPage && data.length >= wanted && (
        <Button variant="default" mx="auto" onClick={() => setWanted(data.length + PAGE)}>
          Show more
        </Button>
      )}
      <DecisionDrawer decision={opened} onClose={() => setOpened(undefined)} />
    </>
  );
}
