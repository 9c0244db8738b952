import { Button, Group, Radio, SimpleGrid, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { hasStatus } from "../api/client";
import { saveEnvironment } from "../api/environments";
import { Failure } from "../ui/Failure";
import { Panel } from "../ui/Panel";
import { pathTo } from "./current";
import { isEnvironmentName, NameInput, nameTaken } from "./NameInput";
import { TEMPLATES } from "./templates";

export function FromTemplate() {
  const navigate = useNavigate();
  const [chosen, setChosen] = useState<string>();
  const [typedName, setTypedName] = useState<string>();
  const template = TEMPLATES.find(({ name }) => name === chosen) ?? TEMPLATES[0];
  const name = typedName ?? template.name;
  const creating = useMutation({
    mutationFn: () =>
      saveEnvironment(name, template.definition).catch((error: unknown) => {
        throw hasStatus(error, 412) ? nameTaken(name) : error;
      }),
    onSuccess: (created) => navigate(pathTo(created.name)),
  });
  return (
    <Panel title="Choose a template" hint="It decides at once, and you can change all of it.">
      <Radio.Group aria-label="Template" value={template.name} onChange={setChosen}>
        <SimpleGrid cols={{ base: 1, xs: 2 }}>
          {TEMPLATES.map(({ name, title, summary }) => (
            <Radio.Card key={name} value={name} p="md">
              <Group wrap="nowrap" align="flex-start">
                <Radio.Indicator />
                <div>
                  <Text fw={600}>{title}</Text>
                  <Text c="dimmed">{summary}</Text>
                </div>
              </Group>
            </Radio.Card>
          ))}
        </SimpleGrid>
      </Radio.Group>
      <NameInput value={name} onChange={setTypedName} />
      <Failure title="It was not created" error={creating.error} />
      <Button
        mr="auto"
        disabled={!isEnvironmentName(name)}
        loading={creating.isPending}
        onClick={() => creating.mutate()}
      >
        Create environment
      </Button>
    </Panel>
  );
}
