import { Button, Grid, Group, Kbd, Stack, Text } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { useRef } from "react";
import type { Schemas } from "../api/client";
import { Neighbours } from "../decisions/Neighbours";
import { likeliest } from "../decisions/ranking";
import { StateQuote } from "../decisions/StateQuote";
import { useEnvironment } from "../environments/current";
import { ActionSelect } from "../ui/ActionSelect";
import { NONE_FITS, percent } from "../ui/format";
import { Panel } from "../ui/Panel";

interface Props {
  decision: Schemas["LoggedDecision"];
  position: number;
  total: number;
  label: string | null | undefined;
  onLabel: (action: string | null) => void;
  onMove: (step: number) => void;
}

function useKeys(handlers: Record<string, () => void>) {
  useWindowEvent("keydown", (event) => {
    const elsewhere =
      event.target instanceof Element &&
      event.target.closest("input, textarea, [role=dialog], [role=menu]");
    const handler = handlers[event.key.toLowerCase()];
    // A key that is held down would label texts faster than anyone reads them.
    if (!handler || elsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    handler();
  });
}

function hint(key: string) {
  return <Kbd aria-hidden>{key}</Kbd>;
}

export function ReviewCard({ decision, position, total, label, onLabel, onMove }: Props) {
  const { actions } = useEnvironment();
  const search = useRef<HTMLInputElement>(null);
  const candidates = likeliest(decision, 5);
  useKeys({
    ...Object.fromEntries(candidates.map(({ name }, at) => [at + 1, () => onLabel(name)])),
    n: () => onLabel(null),
    "/": () => search.current?.focus(),
    arrowleft: () => onMove(-1),
    arrowright: () => onMove(1),
  });

  const option = (action: string | null, key: string, figure?: string) => (
    <Button
      key={key}
      variant={label === action ? "light" : "default"}
      h={42}
      px="sm"
      fw={500}
      aria-pressed={label === action}
      aria-keyshortcuts={key}
      leftSection={hint(key)}
      rightSection={figure}
      styles={{ label: { flex: 1 } }}
      onClick={() => onLabel(action)}
    >
      <Text component="span" inherit truncate lh={1.5}>
        {action ?? NONE_FITS}
      </Text>
    </Button>
  );

  return (
    <Grid gap="lg">
      <Grid.Col span={{ base: 12, md: 7 }}>
        <Panel
          title="Which action is right?"
          tools={<Text c="dimmed" role="status">{`${position + 1} of ${total}`}</Text>}
        >
          <StateQuote state={decision.state} />
          <Stack gap={6}>
            {candidates.map(({ name, probability }, at) =>
              option(name, String(at + 1), percent(probability)),
            )}
            {option(null, "N")}
            <ActionSelect
              ref={search}
              aria-label="Find another action"
              aria-keyshortcuts="/"
              placeholder="Find another action"
              leftSection={hint("/")}
              leftSectionWidth={46}
              styles={{ input: { height: 42 } }}
              actions={actions}
              value={candidates.some(({ name }) => name === label) ? null : (label ?? null)}
              onChange={(action) => action && onLabel(action)}
              onKeyDown={(event) => event.key === "Escape" && event.currentTarget.blur()}
            />
          </Stack>
          <Group justify="space-between">
            <Button
              variant="subtle"
              color="gray"
              px="sm"
              leftSection={hint("←")}
              disabled={position === 0}
              onClick={() => onMove(-1)}
            >
              Back
            </Button>
            <Button
              variant="subtle"
              color="gray"
              px="sm"
              rightSection={hint("→")}
              onClick={() => onMove(1)}
            >
              Skip
            </Button>
          </Group>
        </Panel>
      </Grid.Col>
      <Grid.Col span={{ base: 12, md: 5 }}>
        <Neighbours decision={decision.id} />
      </Grid.Col>
    </Grid>
  );
}
