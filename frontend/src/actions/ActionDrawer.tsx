import { Button, Drawer, Group, NumberInput, Textarea, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import { Allowed, Editable } from "../access/Allowed";
import { useMay } from "../access/rules";
import type { DraftAction } from "../definition/draft";
import { useDraft } from "../definition/DraftProvider";
import { Form } from "../ui/Form";
import { place, remove } from "./edits";

/** Null for no parameters, and undefined for text that is not a JSON object. */
function parseParameters(text: string): DraftAction["parameters"] {
  if (!text.trim()) return null;
  try {
    return text.trim().startsWith("{")
      ? (JSON.parse(text) as DraftAction["parameters"])
      : undefined;
  } catch {
    return undefined;
  }
}

export function ActionDrawer({ action, onClose }: { action: DraftAction; onClose: () => void }) {
  // The edit belongs to the version that was open, even if a newer one arrives while typing.
  const [{ draft, edit }] = useState(useDraft());
  const index = draft.actions.findIndex(({ key }) => key === action.key);
  const mayEdit = useMay("write");
  const kind = draft.settings.type;
  const savedExamples = action.examples?.join("\n") ?? "";

  const [name, setName] = useInputState(action.name);
  const [description, setDescription] = useInputState(action.description ?? "");
  const [examples, setExamples] = useInputState(savedExamples);
  const [schema, setSchema] = useInputState(
    action.parameters ? JSON.stringify(action.parameters, null, 2) : "",
  );
  const [level, setLevel] = useState<string | number>(
    index < 0 ? draft.actions.length + 1 : index + 1,
  );
  const parameters = parseParameters(schema);
  const taken = draft.actions.some(
    (other) => other.key !== action.key && other.name === name.trim(),
  );

  const finish = (actions: DraftAction[]) => {
    edit(() => ({ actions }));
    onClose();
  };
  const apply = () => {
    // An untouched example keeps its line breaks.
    const lines =
      examples === savedExamples
        ? action.examples
        : examples.split("\n").filter((line) => line.trim());
    const edited = {
      ...action,
      name: name.trim(),
      description: description || null,
      examples: lines,
      parameters,
    };
    finish(place(draft.actions, edited, Math.max(Number(level) - 1, 0)));
  };

  return (
    <Drawer
      opened
      onClose={onClose}
      closeOnClickOutside={false}
      title={index < 0 ? "New action" : mayEdit ? "Edit action" : "Action"}
    >
      <Form onSubmit={apply}>
        <Editable scope="write">
          <TextInput
            label="Name"
            description="Dyad answers with this. What it has learned survives a rename."
            data-autofocus
            readOnly={kind === "noul"}
            value={name}
            onChange={setName}
            error={taken && "Another action has this name."}
          />
          {kind === "score" && (
            <NumberInput
              label="Place on the scale"
              description="1 is the lowest."
              allowDecimal={false}
              min={1}
              value={level}
              onChange={setLevel}
            />
          )}
          <Textarea
            label="Description"
            description="When is this the right choice?"
            autosize
            minRows={2}
            maxRows={8}
            value={description}
            onChange={setDescription}
          />
          <Textarea
            label="Examples"
            description="Texts for which it is right, one to a line. Up to 100."
            autosize
            minRows={4}
            maxRows={12}
            value={examples}
            onChange={setExamples}
          />
          {(kind === "choice" || kind === "agent") && (
            <Textarea
              label="Parameters"
              description="Only for an assistant's tool: its JSON Schema."
              autosize
              maxRows={12}
              styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)" } }}
              value={schema}
              onChange={setSchema}
              error={parameters === undefined && "This is not a JSON object."}
            />
          )}
        </Editable>
        <Allowed scope="write">
          <Group justify="flex-end" gap="xs">
            {index >= 0 && kind !== "noul" && (
              <Button
                variant="subtle"
                color="red"
                mr="auto"
                onClick={() => finish(remove(draft.actions, new Set([action.key])))}
              >
                Remove
              </Button>
            )}
            <Button variant="default" onClick={onClose}>
              Cancel
            </Button>
            <Button type="submit" disabled={!name.trim() || taken || parameters === undefined}>
              Done
            </Button>
          </Group>
        </Allowed>
      </Form>
    </Drawer>
  );
}
