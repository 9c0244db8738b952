import { Anchor, Badge, Box, Checkbox, Group, Text } from "@mantine/core";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useMemo, useRef } from "react";
import type { DraftAction } from "../definition/draft";
import { useDraft } from "../definition/DraftProvider";
import classes from "./ActionTable.module.css";

const ROW_HEIGHT = 46;

interface Props {
  actions: DraftAction[];
  ticked: Set<string>;
  /** Absent where actions cannot be removed or renamed. */
  onTick: ((keys: Set<string>) => void) | undefined;
  onOpen: (action: DraftAction) => void;
}

/** Draws only the rows in view. */
export function ActionTable({ actions, ticked, onTick, onOpen }: Props) {
  const { changes } = useDraft();
  const unsaved = useMemo(() => new Set(changes.map(({ key }) => key)), [changes]);
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count: actions.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 6,
  });
  const allTicked = useMemo(() => actions.every(({ key }) => ticked.has(key)), [actions, ticked]);

  if (actions.length === 0) {
    return (
      <Text c="dimmed" ta="center" p="xl">
        No action matches.
      </Text>
    );
  }
  return (
    <div role="table" aria-label="Actions" aria-rowcount={actions.length + 1}>
      <Box role="row" aria-rowindex={1} className={[classes.row, classes.head].join(" ")}>
        <div role="columnheader">
          <Checkbox
            size="xs"
            aria-label="Select all"
            disabled={!onTick}
            checked={allTicked}
            onChange={() => onTick?.(new Set(allTicked ? [] : actions.map(({ key }) => key)))}
          />
        </div>
        <div role="columnheader">Name</div>
        <div role="columnheader">Description</div>
        <div role="columnheader">Examples</div>
      </Box>
      <div role="rowgroup" ref={scroller} className={classes.scroller}>
        <div style={{ height: rows.getTotalSize(), position: "relative" }}>
          {rows.getVirtualItems().map(({ index, start }) => {
            const action = actions[index] as DraftAction;
            const { key, name, description, examples } = action;
            return (
              <div
                key={key}
                role="row"
                aria-rowindex={index + 2}
                className={[classes.row, "clickable"].join(" ")}
                style={{ position: "absolute", top: start, width: "100%", height: ROW_HEIGHT }}
              >
                <div role="cell" style={{ zIndex: 1 }}>
                  <Checkbox
                    size="xs"
                    aria-label={`Select ${name}`}
                    disabled={!onTick}
                    checked={ticked.has(key)}
                    onChange={() => onTick?.(toggled(ticked, key))}
                  />
                </div>
                <Group role="cell" gap="xs" wrap="nowrap">
                  <Anchor
                    component="button"
                    className="target"
                    c="inherit"
                    size="sm"
                    fw={500}
                    truncate
                    onClick={() => onOpen(action)}
                  >
                    {name}
                  </Anchor>
                  {unsaved.has(key) && <Badge flex="none">Unsaved</Badge>}
                </Group>
                <Text role="cell" c="dimmed" truncate fs={description ? undefined : "italic"}>
                  {description ?? "No description"}
                </Text>
                <Text role="cell" c="dimmed">
                  {examples?.length ?? 0}
                </Text>
              </div>
            );
          })}
        </div>
      </div>
    </div>
  );
}

function toggled(keys: Set<string>, key: string): Set<string> {
  const next = new Set(keys);
  if (!next.delete(key)) next.add(key);
  return next;
}
