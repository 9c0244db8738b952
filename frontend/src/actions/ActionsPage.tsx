import { Button, Card, Group, Text, TextInput } from "@mantine/core";
import { Plus, Search, Upload } from "lucide-react";
import { useDeferredValue, useMemo, useState } from "react";
import { WhyNot } from "../access/Allowed";
import { useMay } from "../access/rules";
import { newAction, type DraftAction } from "../definition/draft";
import { useDraft } from "../definition/DraftProvider";
import { ExportMenu } from "../ui/ExportMenu";
import { count, number } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Page } from "../ui/Page";
import { ActionDrawer } from "./ActionDrawer";
import { ActionTable } from "./ActionTable";
import { BulkTools } from "./BulkTools";
import { ConfusableWarning } from "./ConfusableWarning";
import { search } from "./edits";

const LEADS = {
  choice: "What Dyad chooses between. A clear description and a few examples help it most.",
  score: "The levels of the scale, lowest first. A clear description helps Dyad most.",
  noul: "The answers are always yes and no. Describe them to say where the line is.",
  agent: "What the agent chooses between, at any step that brings no actions of its own.",
};

export default function ActionsPage() {
  const { base, draft } = useDraft();
  const [query, setQuery] = useState("");
  const [ticked, setTicked] = useState(new Set<string>());
  const [editing, setEditing] = useState<DraftAction>();
  const settledQuery = useDeferredValue(query);
  const found = useMemo(() => search(draft.actions, settledQuery), [draft.actions, settledQuery]);
  // A bulk edit must not touch what the search hides.
  const selected = useMemo(() => found.filter(({ key }) => ticked.has(key)), [found, ticked]);
  const fixed = !useMay("write") || base.type === "noul";
  const total = count(draft.actions.length, "action");

  const tools = (
    <>
      <ExportMenu environment={base.name} route="export" formats={["csv", "json", "yaml"]} />
      {!fixed && (
        <>
          <LinkButton to="import" variant="default" leftSection={<Upload size={16} />}>
            Import
          </LinkButton>
          <Button leftSection={<Plus size={16} />} onClick={() => setEditing(newAction())}>
            Add action
          </Button>
        </>
      )}
    </>
  );
  return (
    <Page title="Actions" lead={LEADS[base.type]} tools={tools}>
      <WhyNot scope="write" />
      <ConfusableWarning
        onOpen={(name) => setEditing(draft.actions.find((a) => a.name === name))}
      />
      <Card padding={0}>
        <Group p="sm" justify="space-between" gap="xs">
          <TextInput
            type="search"
            aria-label="Search actions"
            placeholder="Search actions"
            leftSection={<Search size={16} />}
            flex={{ base: "1 1 100%", xs: "0 1 20rem" }}
            value={query}
            onChange={(event) => setQuery(event.currentTarget.value)}
          />
          {selected.length > 0 ? (
            <BulkTools selected={selected} onDone={() => setTicked(new Set())} />
          ) : (
            <Text c="dimmed" px="xs">
              {found === draft.actions ? total : `${number(found.length)} of ${total}`}
            </Text>
          )}
        </Group>
        <ActionTable
          key={settledQuery}
          actions={found}
          ticked={ticked}
          onTick={fixed ? undefined : setTicked}
          onOpen={setEditing}
        />
      </Card>
      {editing && <ActionDrawer action={editing} onClose={() => setEditing(undefined)} />}
    </Page>
  );
}
