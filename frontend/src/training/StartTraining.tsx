import { Button, Checkbox, Group, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { WhyNot } from "../access/Allowed";
import { useMay } from "../access/rules";
import { answer, api, within, type Schemas } from "../api/client";
import { pathTo, useEnvironment } from "../environments/current";
import { Failure } from "../ui/Failure";
import { count } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Panel } from "../ui/Panel";
import { AgentOptions, type AgentSettings } from "./AgentOptions";

export function StartTraining({
  learning: { labels, rewards },
}: {
  learning: Schemas["Learning"];
}) {
  const { name, type } = useEnvironment();
  const isAgent = type === "agent";
  const navigate = useNavigate();
  const [promote, setPromote] = useState(true);
  const [language, setLanguage] = useState(true);
  const [agent, setAgent] = useState<AgentSettings>({
    advantage: "gigpo",
    joint: false,
    low_rank: false,
  });
  const starting = useMutation({
    mutationFn: () => {
      const body: Schemas["JobSettings"] = {
        ...(isAgent ? agent : { language }),
        promote: promote ? "auto" : "never",
      };
      return answer(api.POST("/v1/environments/{name}/jobs", { ...within(name), body }));
    },
    onSuccess: (job) => navigate(job.id),
  });

  if (!useMay("write")) {
    return (
      <Panel title="Train a new model">
        <WhyNot scope="write" />
      </Panel>
    );
  }
  if (isAgent && rewards === 0) {
    return (
      <Panel
        title="Train a new model"
        hint="There is nothing to learn from yet. Have the model in use play several live episodes with the same group, and end them."
      >
        <LinkButton mr="auto" to={pathTo(name, "playground")}>
          Get the code in the playground
        </LinkButton>
      </Panel>
    );
  }
  if (labels + rewards === 0) {
    return (
      <Panel
        title="Train a new model"
        hint="There is nothing to learn from yet. Import examples, or correct some answers."
      >
        <LinkButton mr="auto" to={pathTo(name, "examples/import")}>
          Import examples
        </LinkButton>
      </Panel>
    );
  }
  const material = [labels && count(labels, "example"), rewards && count(rewards, "reward")];
  return (
    <Panel
      title="Train a new model"
      hint={
        isAgent
          ? `It will learn from ${count(rewards, "ended episode")} that the model in use played in groups.`
          : `It will learn from ${material.filter(Boolean).join(" and ")}.`
      }
    >
      <Stack gap="sm">
        <Checkbox
          label="Promote it if it proves better"
          description="Otherwise you decide, after reading the report."
          checked={promote}
          onChange={(event) => setPromote(event.currentTarget.checked)}
        />
        {isAgent ? (
          <AgentOptions settings={agent} onChange={setAgent} />
        ) : (
          <Checkbox
            label="Train the language model too"
            description="This takes longer, and helps with hard cases."
            checked={language}
            onChange={(event) => setLanguage(event.currentTarget.checked)}
          />
        )}
      </Stack>
      <Failure title="Training did not start" error={starting.error} />
      <Group>
        <Button loading={starting.isPending} onClick={() => starting.mutate()}>
          Start training
        </Button>
      </Group>
    </Panel>
  );
}
