import { Button, Group, Modal, Stack, Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import { toDraft, type DraftAction } from "../definition/draft";
import { useDraft } from "../definition/DraftProvider";
import { ActionSelect } from "../ui/ActionSelect";
import { Choice } from "../ui/Choice";
import { count, number } from "../ui/format";
import { mergeInto, remove, replaceText, type Replacement } from "./edits";

interface FormProps {
  selected: DraftAction[];
  keys: Set<string>;
  apply: (actions: DraftAction[]) => void;
}

export function BulkTools({ selected, onDone }: { selected: DraftAction[]; onDone: () => void }) {
  const { draft, edit } = useDraft();
  const [dialog, setDialog] = useState<"replace" | "merge">();
  const keys = new Set(selected.map(({ key }) => key));
  const apply = (actions: DraftAction[]) => {
    edit(() => ({ actions }));
    onDone();
  };
  const close = () => setDialog(undefined);
  return (
    <Group gap="xs">
      <Text fw={500}>{number(selected.length)} selected</Text>
      <Button size="xs" variant="default" onClick={() => setDialog("replace")}>
        Replace text
      </Button>
      <Button
        size="xs"
        variant="default"
        disabled={selected.length < 2}
        onClick={() => setDialog("merge")}
      >
        Merge
      </Button>
      <Button
        size="xs"
        variant="light"
        color="red"
        onClick={() => apply(remove(draft.actions, keys))}
      >
        Remove
      </Button>
      <Modal opened={dialog === "replace"} onClose={close} title="Replace text">
        <ReplaceForm selected={selected} keys={keys} apply={apply} />
      </Modal>
      <Modal
        opened={dialog === "merge"}
        onClose={close}
        title={`Merge ${count(selected.length, "action")}`}
      >
        <MergeForm selected={selected} keys={keys} apply={apply} />
      </Modal>
    </Group>
  );
}

function ReplaceForm({ selected, keys, apply }: FormProps) {
  const { draft } = useDraft();
  const [field, setField] = useState<Replacement["field"]>("description");
  const [find, setFind] = useInputState("");
  const [replacement, setReplacement] = useInputState("");
  const matches = find ? selected.filter((action) => action[field]?.includes(find)).length : 0;
  return (
    <Stack>
      <Choice
        label="In"
        options={{ description: "Descriptions", name: "Names" }}
        value={field}
        onChange={setField}
      />
      <TextInput label="Find" data-autofocus value={find} onChange={setFind} />
      <TextInput label="Replace with" value={replacement} onChange={setReplacement} />
      <Button
        disabled={matches === 0}
        onClick={() => apply(replaceText(draft.actions, keys, { field, find, replacement }))}
      >
        Replace in {count(matches, "action")}
      </Button>
    </Stack>
  );
}

function MergeForm({ selected, keys, apply }: FormProps) {
  const { base, draft } = useDraft();
  const [survivor, setSurvivor] = useState(selected[0]?.name ?? null);
  return (
    <Stack>
      <ActionSelect
        label="Keep"
        description="The others are removed, and this one takes over their examples and labels."
        actions={selected}
        allowDeselect={false}
        value={survivor}
        onChange={setSurvivor}
      />
      <Button
        onClick={() =>
          survivor && apply(mergeInto(draft.actions, keys, survivor, toDraft(base).actions))
        }
      >
        Merge actions
      </Button>
    </Stack>
  );
}
