import { Button, Card, Group, Modal, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { cache } from "../api/cache";
import { ApiError, hasStatus } from "../api/client";
import { environmentQuery, saveEnvironment, type Environment } from "../api/environments";
import { Failure } from "../ui/Failure";
import { count } from "../ui/format";
import { ChangeList } from "./ChangeList";
import { ConflictDialog } from "./ConflictDialog";
import { toSpec, type Draft } from "./draft";
import { useDraft } from "./DraftProvider";
import { LeaveGuard } from "./LeaveGuard";

export function SaveBar() {
  return useDraft().changes.length > 0 && <UnsavedChanges />;
}

function UnsavedChanges() {
  const { base, draft, changes, rebase, discard } = useDraft();
  const [reviewing, review] = useDisclosure();
  const [newer, setNewer] = useState<Environment>();
  const saving = useMutation({
    mutationFn: async (edits: { base: Environment; draft: Draft }) => {
      try {
        const saved = await saveEnvironment(base.name, toSpec(edits.draft), edits.base.version);
        discard();
        notifications.show({ message: `Saved as version ${saved.version}.`, color: "teal" });
      } catch (error) {
        if (!hasStatus(error, 412)) throw error;
        setNewer(await cache.query(environmentQuery(base.name)));
      }
    },
  });
  const saveOnTop = (base: Environment, draft: Draft) => {
    setNewer(undefined);
    rebase(base, draft);
    saving.mutate({ base, draft });
  };
  return (
    <Card
      pos="sticky"
      bottom={16}
      padding="sm"
      shadow="lg"
      style={{ zIndex: 50, borderColor: "var(--accent)" }}
    >
      <Stack gap="sm">
        <Failure title={failureTitle(saving.error, saving.variables?.draft)} error={saving.error} />
        <Group gap="xs">
          <Text fw={600} mr="auto" pl="xs">
            {count(changes.length, "unsaved change")}
          </Text>
          <Group gap="xs">
            <Button variant="subtle" onClick={review.open}>
              Show
            </Button>
            <Button variant="default" onClick={discard}>
              Discard
            </Button>
            <Button onClick={() => saving.mutate({ base, draft })}>Save changes</Button>
          </Group>
        </Group>
      </Stack>
      <Modal opened={reviewing} onClose={review.close} title="Unsaved changes" size="lg">
        <ChangeList changes={changes} />
      </Modal>
      {/* An edit made while the save is under way would be lost with the draft. */}
      <Modal
        opened={saving.isPending}
        onClose={review.close}
        withCloseButton={false}
        size="xs"
        title="Saving…"
      >
        <Text c="dimmed">Dyad is reading your changes.</Text>
      </Modal>
      {newer && (
        <ConflictDialog newer={newer} onMerge={saveOnTop} onClose={() => setNewer(undefined)} />
      )}
      <LeaveGuard environment={base.name} />
    </Card>
  );
}

/** The server names an action by its place, which means nothing to someone who searched for it. */
function failureTitle(error: Error | null, sent: Draft | undefined): string {
  const place = error instanceof ApiError && /^actions\[(\d+)]/.exec(error.field ?? "")?.[1];
  const action = place ? sent?.actions[Number(place)] : undefined;
  return action ? `Not saved, because of “${action.name}”` : "Not saved";
}
