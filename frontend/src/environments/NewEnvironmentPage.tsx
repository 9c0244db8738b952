import { Tabs } from "@mantine/core";
import { useSearchParams } from "react-router";
import { Importer } from "../imports/Importer";
import { Page } from "../ui/Page";
import { FromTemplate } from "./FromTemplate";

export default function NewEnvironmentPage() {
  const [search, setSearch] = useSearchParams();
  return (
    <Page
      title="New environment"
      lead="Start from tickets that were already sorted, from a list of the actions to choose between, or from a template."
    >
      <Tabs
        value={search.get("from") ?? "examples"}
        onChange={(from) => setSearch(from ? { from } : {}, { replace: true })}
      >
        <Tabs.List mb="lg">
          <Tabs.Tab value="examples">Past tickets</Tabs.Tab>
          <Tabs.Tab value="actions">List of actions</Tabs.Tab>
          <Tabs.Tab value="template">Template</Tabs.Tab>
        </Tabs.List>
        <Tabs.Panel value="examples">
          <Importer kind="examples" />
        </Tabs.Panel>
        <Tabs.Panel value="actions">
          <Importer kind="actions" />
        </Tabs.Panel>
        <Tabs.Panel value="template">
          <FromTemplate />
        </Tabs.Panel>
      </Tabs>
    </Page>
  );
}
