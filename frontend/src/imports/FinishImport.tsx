import { Button, Card, Stack } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { answer, api, hasStatus, within } from "../api/client";
import type { Environment } from "../api/environments";
import { pathTo } from "../environments/current";
import { isEnvironmentName, nameFromFile, NameInput, nameTaken } from "../environments/NameInput";
import { Failure } from "../ui/Failure";
import { count } from "../ui/format";
import { importActions, importExamples, type Kind, type Upload } from "./requests";

interface Props {
  kind: Kind;
  environment: Environment | undefined;
  upload: Upload;
  ready: boolean;
}

/** An import of examples would otherwise go into whatever has the name already. */
async function checkFree(name: string) {
  const existing = await answer(api.GET("/v1/environments/{name}", within(name))).catch(
    (error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    },
  );
  if (existing) throw nameTaken(name);
}

export function FinishImport({ kind, environment, upload, ready }: Props) {
  const navigate = useNavigate();
  const [name, setName] = useState(environment?.name ?? nameFromFile(upload.file));

  async function addExamples() {
    if (!environment) await checkFree(name);
    const { imported, skipped } = await importExamples(name, upload);
    const leftOut = skipped ? ` Left out ${count(skipped, "row")}.` : "";
    return `Imported ${count(imported, "example")}.${leftOut}`;
  }

  async function addActions() {
    const { actions } = await importActions(name, upload, environment?.version).catch(
      (error: unknown) => {
        if (!hasStatus(error, 412)) throw error;
        if (!environment) throw nameTaken(name);
        void refresh(name);
        throw new Error(
          "Someone else has just changed the actions. Import again to go on top of that.",
        );
      },
    );
    return `Imported. ${name} has ${count(actions.length, "action")}.`;
  }

  const importing = useMutation({
    mutationFn: kind === "examples" ? addExamples : addActions,
    onSuccess: async (message) => {
      await refresh(name);
      notifications.show({ message, color: "teal" });
      await navigate(pathTo(name, environment && kind));
    },
  });

  return (
    <Card>
      <Stack>
        {!environment && <NameInput value={name} onChange={setName} />}
        <Failure title="Nothing was imported" error={importing.error} />
        <Button
          mr="auto"
          disabled={!ready || !isEnvironmentName(name)}
          loading={importing.isPending}
          onClick={() => importing.mutate()}
        >
          {environment ? `Import ${kind}` : "Create environment"}
        </Button>
      </Stack>
    </Card>
  );
}
