import { Badge, Box, Button, Group, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { number } from "../ui/format";
import type { Change } from "./diff";

const AT_A_TIME = 50;
const KINDS = {
  added: { label: "Added", color: "teal" },
  removed: { label: "Removed", color: "red" },
  changed: { label: "Changed", color: "indigo" },
};

export function ChangeList({ changes }: { changes: Change[] }) {
  const [limit, setLimit] = useState(AT_A_TIME);
  if (changes.length === 0) return <Text c="dimmed">There is no difference.</Text>;
  return (
    <Stack>
      {changes.slice(0, limit).map(({ key, kind, subject, fields }) => (
        <Stack key={key} gap={6}>
          <Group gap="xs" wrap="nowrap">
            <Badge flex="none" color={KINDS[kind].color}>
              {KINDS[kind].label}
            </Badge>
            <Text fw={600} className="verbatim">
              {subject}
            </Text>
          </Group>
          {fields.map(({ label, before, after }) => (
            <Stack key={label} gap={2}>
              <Text size="xs" c="dimmed">
                {label}
              </Text>
              {before && <Line tag="del" text={before} />}
              {after && <Line tag="ins" text={after} />}
            </Stack>
          ))}
        </Stack>
      ))}
      {changes.length > limit && (
        <Button variant="default" mx="auto" onClick={() => setLimit(limit + AT_A_TIME)}>
          Show more ({number(changes.length - limit)} left)
        </Button>
      )}
    </Stack>
  );
}

function Line({ tag, text }: { tag: "del" | "ins"; text: string }) {
  const [sign, colour] = tag === "del" ? ["−", "red"] : ["+", "teal"];
  return (
    <Group
      gap="xs"
      px="xs"
      py={4}
      fz="sm"
      bdrs="sm"
      wrap="nowrap"
      align="flex-start"
      bg={`var(--mantine-color-${colour}-light)`}
    >
      <span aria-hidden>{sign}</span>
      <Box component={tag} td="none" className="verbatim">
        {text}
      </Box>
    </Group>
  );
}
