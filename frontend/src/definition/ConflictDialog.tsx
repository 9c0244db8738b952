import { Button, Divider, Group, Modal, Radio, Stack, Text } from "@mantine/core";
import { useState } from "react";
import type { Environment } from "../api/environments";
import { ChangeList } from "./ChangeList";
import { diff } from "./diff";
import { toDraft, type Draft } from "./draft";
import { useDraft } from "./DraftProvider";
import { merge, type Side } from "./merge";

interface Props {
  newer: Environment;
  onMerge: (base: Environment, draft: Draft) => void;
  onClose: () => void;
}

export function ConflictDialog({ newer, onMerge, onClose }: Props) {
  const { base, draft: mine, discard } = useDraft();
  const [choices, setChoices] = useState<Record<string, Side>>({});
  const [was, theirs] = [toDraft(base), toDraft(newer)];
  const { draft, clashes } = merge(was, mine, theirs, choices);
  return (
    <Modal opened onClose={onClose} title="Someone else saved first" size="lg">
      <Stack>
        <Text>
          Version {newer.version} was saved while you were editing. Your changes can go on top of
          it. This is what they changed:
        </Text>
        <ChangeList changes={diff(was, theirs)} />
        {clashes.length > 0 && <Divider label="You both changed these. Choose what to keep." />}
        {clashes.map((clash) => (
          <Radio.Group
            key={clash.id}
            label={clash.subject}
            value={choices[clash.id] ?? null}
            onChange={(side) => setChoices({ ...choices, [clash.id]: side })}
          >
            <Stack gap="xs" mt="xs" className="verbatim">
              <Radio value="mine" label={`Mine: ${clash.mine || "(empty)"}`} />
              <Radio value="theirs" label={`Theirs: ${clash.theirs || "(empty)"}`} />
            </Stack>
          </Radio.Group>
        ))}
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={discard}>
            Discard my changes
          </Button>
          <Button
            disabled={clashes.some(({ id }) => !choices[id])}
            onClick={() => onMerge(newer, draft)}
          >
            Save mine on top
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
