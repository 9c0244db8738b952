import { Accordion, Badge, Button, Group, Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { Download, Search, SearchX } from "lucide-react";
import { useState } from "react";
import { Empty } from "../ui/Empty";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Panel } from "../ui/Panel";
import { Prose } from "../ui/Prose";
import type { Document } from "./document";
import { documentQuery } from "./documentQuery";
import { OperationDetails } from "./OperationDetails";

const COLOURS: Record<string, string> = {
  get: "teal",
  post: "indigo",
  put: "yellow",
  delete: "red",
};

const FIRST_GROUPS = ["decisions", "environments", "learning", "jobs", "adapters"];

function rank(group: string) {
  return FIRST_GROUPS.includes(group) ? FIRST_GROUPS.indexOf(group) : FIRST_GROUPS.length;
}

export default function ReferencePage() {
  const [search, setSearch] = useInputState("");
  const query = useQuery(documentQuery);
  return (
    <Page
      title="API reference"
      lead={
        <Prose text="Everything this dashboard does, your software can do. Send an API key as `Authorization: Bearer KEY`." />
      }
      tools={
        <Button
          component="a"
          href="/openapi.json"
          download
          variant="default"
          leftSection={<Download size={16} />}
        >
          OpenAPI document
        </Button>
      }
    >
      <TextInput
        type="search"
        aria-label="Search routes"
        placeholder="Search routes"
        leftSection={<Search size={16} />}
        value={search}
        onChange={setSearch}
      />
      <Loaded query={query}>
        {(document) => <Routes document={document} search={search.trim().toLowerCase()} />}
      </Loaded>
    </Page>
  );
}

function Routes({ document, search }: { document: Document; search: string }) {
  const [open, setOpen] = useState<string | null>(null);
  const routes = Object.entries(document.paths)
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({
        id: method + path,
        path,
        method,
        operation,
      })),
    )
    .filter(({ method, path, operation }) =>
      `${method} ${path} ${operation.summary ?? ""}`.toLowerCase().includes(search),
    );
  if (routes.length === 0) {
    return (
      <Empty icon={SearchX} title="No route matches">
        Try another word.
      </Empty>
    );
  }
  const groups = [...Map.groupBy(routes, ({ operation }) => operation.tags?.[0] ?? "other")];
  return groups
    .sort(([one], [other]) => rank(one) - rank(other))
    .map(([tag, routes]) => (
      <Panel key={tag} title={tag.charAt(0).toUpperCase() + tag.slice(1)}>
        <Accordion variant="filled" mx="-sm" value={open} onChange={setOpen} transitionDuration={0}>
          {routes.map(({ id, path, method, operation }) => (
            <Accordion.Item key={id} value={id}>
              <Accordion.Control px="sm">
                <Group gap="sm" wrap="nowrap" align="flex-start">
                  <Badge w={68} px={0} flex="none" color={COLOURS[method]}>
                    {method.toUpperCase()}
                  </Badge>
                  <div>
                    <Text ff="monospace" className="verbatim">
                      {path}
                    </Text>
                    <Text c="dimmed">
                      <Prose text={operation.summary} />
                    </Text>
                  </div>
                </Group>
              </Accordion.Control>
              <Accordion.Panel>
                {open === id && <OperationDetails operation={operation} document={document} />}
              </Accordion.Panel>
            </Accordion.Item>
          ))}
        </Accordion>
      </Panel>
    ));
}
