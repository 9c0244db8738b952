import { Anchor, Badge, Checkbox, Group, Text } from "@mantine/core";
import { memo } from "react";
import type { DraftAction } from "../definition/draft";
import classes from "./ActionTable.module.css";

export const ROW_HEIGHT = 46;

export interface RowControls {
  ticked: Set<string>;
  /** Absent where actions cannot be removed or renamed. */
  onTick: ((keys: Set<string>) => void) | undefined;
  onOpen: (action: DraftAction) => void;
}

interface Props extends RowControls {
  action: DraftAction;
  index: number;
  unsaved: boolean;
}

/** Memoised, so that scrolling draws only the rows that come into view. */
export const ActionRow = memo(function ActionRow(props: Props) {
  const { action, index, unsaved, ticked, onTick, onOpen } = props;
  const { key, name, description, examples } = action;
  const toggle = () => {
    const keys = new Set(ticked);
    if (!keys.delete(key)) keys.add(key);
    onTick?.(keys);
  };
  return (
    <div
      role="row"
      aria-rowindex={index + 2}
      className={[classes.row, "clickable"].join(" ")}
      style={{ position: "absolute", top: index * ROW_HEIGHT, width: "100%", height: ROW_HEIGHT }}
    >
      <div role="cell" style={{ zIndex: 1 }}>
        <Checkbox
          size="xs"
          aria-label={`Select ${name}`}
          disabled={!onTick}
          checked={ticked.has(key)}
          onChange={toggle}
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
        {unsaved && <Badge flex="none">Unsaved</Badge>}
      </Group>
      <Text role="cell" c="dimmed" truncate fs={description ? undefined : "italic"}>
        {description ?? "No description"}
      </Text>
      <Text role="cell" c="dimmed">
        {examples?.length ?? 0}
      </Text>
    </div>
  );
});
