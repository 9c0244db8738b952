import { Button, Group, SimpleGrid, Textarea } from "@mantine/core";
import { getHotkeyHandler, useInputState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { refresh } from "../api/cache";
import { answer, api, byId, type Schemas } from "../api/client";
import { useEnvironment } from "../environments/current";
import { Choice } from "../ui/Choice";
import { Failure } from "../ui/Failure";
import { count } from "../ui/format";
import { Panel } from "../ui/Panel";
import { ArgumentsSwitch } from "./ArgumentsSwitch";

const EFFORTS = { standard: "Standard", think: "Think (slower)" };

export function StepForm({ episode }: { episode: Schemas["Episode"] }) {
  const { name, actions: own } = useEnvironment();
  const [observation, setObservation] = useInputState("");
  const [typed, setTyped] = useInputState("");
  const [effort, setEffort] = useState<keyof typeof EFFORTS>("standard");
  const [withArguments, setWithArguments] = useState(false);
  const names = [...new Set(typed.split("\n").map((line) => line.trim()))].filter(Boolean);

  // A name that the environment knows brings its description and parameters along.
  const actionNamed = (name: string) => {
    const { description, parameters, examples } = own.find((own) => own.name === name) ?? {};
    return { name, description, parameters, examples };
  };
  const stepping = useMutation({
    mutationFn: () => {
      const actions = names.length > 0 ? names.map(actionNamed) : undefined;
      const body = { observation, actions, effort, arguments: withArguments };
      return answer(api.POST("/v1/episodes/{id}/steps", { ...byId(episode.id), body }));
    },
    onSuccess: () => setObservation(""),
    onSettled: () => refresh(name, "episodes"),
  });
  const ready = observation.trim() !== "" && names.length + own.length > 0;
  const step = () => {
    if (ready && !stepping.isPending) stepping.mutate();
  };
  const field = {
    autosize: true,
    minRows: 3,
    maxRows: 12,
    readOnly: stepping.isPending,
    onKeyDown: getHotkeyHandler([["mod+Enter", step]]),
  };
  return (
    <Panel title="Next step">
      <SimpleGrid cols={{ base: 1, md: 2 }}>
        <Textarea
          {...field}
          label="Observation"
          description="Only what is new. Dyad has the history."
          value={observation}
          onChange={setObservation}
        />
        <Textarea
          {...field}
          label="Actions to choose from"
          description="One to a line."
          placeholder={own.length > 0 ? `The environment’s ${count(own.length, "action")}` : ""}
          value={typed}
          onChange={setTyped}
        />
      </SimpleGrid>
      <Failure title="The step was not taken" error={stepping.error} />
      <Group align="flex-end" gap="sm">
        <Choice
          label="Effort"
          flex={{ base: "100%", xs: "0 1 11rem" }}
          options={EFFORTS}
          value={effort}
          onChange={setEffort}
        />
        <ArgumentsSwitch checked={withArguments} onChange={setWithArguments} />
        <Button
          ml="auto"
          title="Ctrl+Enter"
          disabled={!ready}
          loading={stepping.isPending}
          onClick={step}
        >
          Take a step
        </Button>
      </Group>
    </Panel>
  );
}
