import { Anchor, Tabs } from "@mantine/core";
import { Link } from "react-router";
import { environmentUrl } from "../api/client";
import { useEnvironment } from "../environments/current";
import { CodeBlock } from "../ui/CodeBlock";
import { Panel } from "../ui/Panel";
import { snippets } from "./snippets";

export function SnippetPanel({ body }: { body: Record<string, string> }) {
  const url = location.origin + environmentUrl(useEnvironment().name, "decisions");
  const languages = Object.entries(snippets(url, body));
  const hint = (
    <>
      The same request, for whoever connects your software. It needs an{" "}
      <Anchor component={Link} to="/keys" inherit underline="always">
        API key
      </Anchor>
      .
    </>
  );
  return (
    <Panel title="Use it from code" hint={hint}>
      <Tabs defaultValue="curl" keepMounted={false}>
        <Tabs.List mb="sm">
          {languages.map(([language]) => (
            <Tabs.Tab key={language} value={language}>
              {language}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        {languages.map(([language, code]) => (
          <Tabs.Panel key={language} value={language}>
            <CodeBlock code={code} />
          </Tabs.Panel>
        ))}
      </Tabs>
    </Panel>
  );
}
