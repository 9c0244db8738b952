import { Anchor, Badge, Card, Group, SimpleGrid, Text } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Plus, Signpost } from "lucide-react";
import { Link } from "react-router";
import { useAccess } from "../access/rules";
import type { Schemas } from "../api/client";
import { environmentsQuery } from "../api/environments";
import { Empty } from "../ui/Empty";
import { LinkButton } from "../ui/LinkButton";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Prose } from "../ui/Prose";
import { ShowMore } from "../ui/ShowMore";
import { count } from "../ui/format";
import { pathTo } from "./current";

export default function EnvironmentsPage() {
  const query = useInfiniteQuery(environmentsQuery);
  return (
    <Page
      title="Environments"
      lead="An environment is one decision that Dyad makes for you, such as which team gets a ticket."
      tools={
        <LinkButton to="/new" leftSection={<Plus size={16} />}>
          New environment
        </LinkButton>
      }
    >
      <Loaded query={query}>
        {(environments) =>
          environments.length === 0 ? (
            <Welcome />
          ) : (
            <SimpleGrid cols={{ base: 1, xs: 2, lg: 3 }}>
              {environments.map((environment) => (
                <EnvironmentCard key={environment.id} environment={environment} />
              ))}
            </SimpleGrid>
          )
        }
      </Loaded>
      <ShowMore query={query} />
    </Page>
  );
}

function Welcome() {
  const reason = useAccess().barTo("/new");
  if (reason) {
    return (
      <Empty icon={Signpost} title="No environments yet">
        <Prose text={reason} />
      </Empty>
    );
  }
  const next = (
    <>
      <LinkButton to="/new">Start from a spreadsheet</LinkButton>
      <LinkButton to="/new?from=template" variant="default">
        Use a template
      </LinkButton>
    </>
  );
  return (
    <Empty icon={Signpost} title="Teach Dyad its first decision" next={next}>
      Bring a spreadsheet of past tickets and where each one went. Dyad learns from it, shows you
      how well it does, and routes the next ones.
    </Empty>
  );
}

function EnvironmentCard({ environment }: { environment: Schemas["EnvironmentSummary"] }) {
  const { name, adapter, status, version, progress } = environment;
  return (
    <Card className="clickable">
      <Group justify="space-between" wrap="nowrap">
        <Anchor
          component={Link}
          to={pathTo(name)}
          className="target"
          c="inherit"
          fw={600}
          size="md"
          truncate
        >
          {name}
        </Anchor>
        <Badge flex="none" color={status === "encoding" ? "yellow" : adapter ? "teal" : "gray"}>
          {status === "encoding" ? "Getting ready" : adapter ? "Trained" : "Untrained"}
        </Badge>
      </Group>
      <Text c="dimmed" mt="xs">
        {progress.total > 0 ? count(progress.total, "action") : "Actions come with each step"} ·
        version {version}
      </Text>
    </Card>
  );
}
