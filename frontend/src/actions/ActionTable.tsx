import { Box, Checkbox, Text } from "@mantine/core";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useMemo, useRef } from "react";
import type { DraftAction } from "../definition/draft";
import { useDraft } from "../definition/DraftProvider";
import { ActionRow, ROW_HEIGHT, type RowControls } from "./ActionRow";
import classes from "./ActionTable.module.css";

interface Props extends RowControls {
  actions: DraftAction[];
}

/** Draws only the rows in view. */
export function ActionTable({ actions, ...controls }: Props) {
  const { ticked, onTick } = controls;
  const { changes, draft } = useDraft();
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
        {draft.actions.length > 0 ? "No action matches." : "There are no actions yet."}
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
          {rows.getVirtualItems().map(({ index }) => {
            const action = actions[index] as DraftAction;
            return (
              <ActionRow
                key={action.key}
                action={action}
                index={index}
                unsaved={unsaved.has(action.key)}
                {...controls}
              />
            );
          })}
        </div>
      </div>
    </div>
  );
}
