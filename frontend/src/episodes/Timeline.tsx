import { Badge, Box, Group, SimpleGrid, Stack, Text, ThemeIcon } from "@mantine/core";
import type { Schemas } from "../api/client";
import { probabilityBars } from "../decisions/ranking";
import { Arguments, Captioned, Reasoning } from "../decisions/Writings";
import { Bars } from "../ui/Bars";
import { duration, number } from "../ui/format";

export function Timeline({ episode: { goal, history } }: { episode: Schemas["LoggedEpisode"] }) {
  return (
    <>
      {goal && <Passage caption="Goal" text={goal} />}
      {history.length > 0 && (
        <Stack component="ol" aria-label="Steps" gap={6} m={0} p={0}>
          {history.map((step) => (
            <Step key={step.number} step={step} />
          ))}
        </Stack>
      )}
    </>
  );
}

function Passage({ caption, text }: { caption: string; text: string }) {
  return (
    <Captioned caption={caption}>
      <Text
        p="sm"
        bdrs="md"
        bg="var(--canvas)"
        mah={240}
        tabIndex={0}
        className="verbatim"
        style={{ overflowY: "auto" }}
      >
        {text}
      </Text>
    </Captioned>
  );
}

function Step({ step }: { step: Schemas["LoggedStep"] }) {
  return (
    <Group component="li" aria-label={`Step ${step.number}`} wrap="nowrap" align="stretch" gap="sm">
      <Stack align="center" gap={6}>
        <ThemeIcon variant="light" radius="xl" fz="xs" fw={600}>
          {step.number}
        </ThemeIcon>
        <Box w={2} flex={1} bg="var(--line)" />
      </Stack>
      <SimpleGrid
        cols={{ base: 1, md: 2 }}
        spacing="xl"
        verticalSpacing="sm"
        flex={1}
        miw={0}
        pb="lg"
      >
        <Stack gap="sm">
          <Passage caption="Observation" text={step.observation} />
          <Reasoning text={step.reasoning} />
        </Stack>
        <Stack gap="sm">
          <Captioned caption="Action">
            <Group gap={6}>
              <Text size="md" fw={600} mr="auto" className="verbatim">
                {step.action}
              </Text>
              {step.reward != null && <Badge>Reward {number(step.reward)}</Badge>}
              <Badge color="gray">{duration(step.latency_ms)}</Badge>
            </Group>
          </Captioned>
          <Bars label="Probabilities" bars={probabilityBars(step)} />
          <Arguments of={step} />
        </Stack>
      </SimpleGrid>
    </Group>
  );
}
