import { Anchor, Tabs } from "@mantine/core";
import { Link } from "react-router";
import { useMay } from "../access/rules";
import { CodeBlock } from "../ui/CodeBlock";
import { Panel } from "../ui/Panel";

interface Props {
  /** What the code does. */
  lead: string;
  /** The code in each language. */
  snippets: Record<string, string>;
}

export function SnippetPanel({ lead, snippets }: Props) {
  const languages = Object.entries(snippets);
  const key = useMay("admin") ? (
    <Anchor component={Link} to="/keys" inherit underline="always">
      API key
    </Anchor>
  ) : (
    "API key"
  );
  const hint = (
    <>
      {lead} It needs an {key}.
    </>
  );
  return (
    <Panel title="Use it from code" hint={hint}>
      <Tabs defaultValue={languages[0]?.[0]} keepMounted={false}>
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
