import { Group, SimpleGrid, Stack, Text, ThemeIcon } from "@mantine/core";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { Check } from "lucide-react";
import { jobsQuery, learningQuery } from "../api/learning";
import { useEnvironment } from "../environments/current";
import { count } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Panel } from "../ui/Panel";

/** The way from a new environment to a promoted model. It disappears on arrival. */
export function NextSteps() {
  const { name, adapter } = useEnvironment();
  const { data: learning } = useQuery({ ...learningQuery(name), enabled: !adapter });
  const { data: jobs } = useInfiniteQuery({ ...jobsQuery(name), enabled: !adapter });
  if (adapter || !learning || !jobs) return null;

  const trained = jobs.find((job) => job.adapter);
  const steps = [
    {
      title: "Add examples",
      text:
        learning.labels > 0
          ? `Dyad has ${count(learning.labels, "example")}.`
          : "Past tickets, each with its right answer.",
      done: learning.labels + learning.rewards > 0,
      button: "Import examples",
      to: "examples/import",
    },
    {
      title: "Train a model",
      text: "Dyad learns from them and tests itself.",
      done: trained !== undefined,
      button: "Go to training",
      to: "training",
    },
    {
      title: "Promote it",
      text: "Read the report, and put the model to use.",
      done: false,
      button: "Read the report",
      to: `training/${trained?.id ?? ""}`,
    },
  ];
  const next = steps.find((step) => !step.done);
  return (
    <Panel
      title="Teach it your way of deciding"
      hint="Dyad can decide already, from the actions alone. Training on your examples makes it more accurate."
      tools={
        <LinkButton to="playground" variant="default" size="xs">
          Try it now
        </LinkButton>
      }
    >
      <SimpleGrid cols={{ base: 1, md: 3 }}>
        {steps.map((step, at) => (
          <Group key={step.title} wrap="nowrap" align="flex-start" gap="sm">
            <ThemeIcon
              radius="xl"
              fz="sm"
              fw={600}
              variant={step === next ? "filled" : "light"}
              color={step.done ? "teal" : step === next ? "indigo" : "gray"}
            >
              {step.done ? <Check size={16} aria-label="Done" /> : at + 1}
            </ThemeIcon>
            <Stack gap={2} align="flex-start">
              <Text fw={600}>{step.title}</Text>
              <Text c="dimmed">{step.text}</Text>
              {step === next && (
                <LinkButton to={step.to} size="xs" mt="xs">
                  {step.button}
                </LinkButton>
              )}
            </Stack>
          </Group>
        ))}
      </SimpleGrid>
    </Panel>
  );
}
