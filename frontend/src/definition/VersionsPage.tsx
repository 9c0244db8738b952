import { Badge, Card, Grid, NavLink, Stack } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { useState } from "react";
import { keyOf, paged } from "../api/cache";
import { answer, api } from "../api/client";
import { useEnvironment } from "../environments/current";
import { moment } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { ShowMore } from "../ui/ShowMore";
import { VersionDiff } from "./VersionDiff";

function versionsQuery(name: string) {
  return paged(
    keyOf(name, "versions"),
    (cursor) => {
      const params = { path: { name }, query: { cursor, limit: 20 } };
      return answer(api.GET("/v1/environments/{name}/versions", { params }));
    },
    (page) => page.versions,
  );
}

export default function VersionsPage() {
  const { name, version: latest, served_version } = useEnvironment();
  const query = useInfiniteQuery(versionsQuery(name));
  const [chosen, setChosen] = useState<number>();
  const selected = chosen ?? latest;
  return (
    <Page
      title="Versions"
      lead="Every save of the actions or settings is kept, so you can see what changed and go back."
    >
      <Loaded query={query}>
        {(versions) => (
          <Grid>
            <Grid.Col span={{ base: 12, md: 4 }}>
              <Card padding="xs">
                <Stack gap={2} mah={{ base: 220, md: 600 }} style={{ overflowY: "auto" }}>
                  {versions.map(({ version, created_at }) => (
                    <NavLink
                      key={version}
                      component="button"
                      bdrs="md"
                      label={`Version ${version}`}
                      description={moment(created_at)}
                      active={version === selected}
                      aria-pressed={version === selected}
                      rightSection={
                        version === served_version && <Badge color="teal">In use</Badge>
                      }
                      onClick={() => setChosen(version)}
                    />
                  ))}
                  <ShowMore query={query} />
                </Stack>
              </Card>
            </Grid.Col>
            <Grid.Col span={{ base: 12, md: 8 }}>
              <VersionDiff
                key={selected}
                version={selected}
                onRestored={() => setChosen(undefined)}
              />
            </Grid.Col>
          </Grid>
        )}
      </Loaded>
    </Page>
  );
}
