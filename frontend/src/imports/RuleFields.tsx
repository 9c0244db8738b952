import { Checkbox, Radio, Stack } from "@mantine/core";
import { count } from "../ui/format";
import type { Kind, Preview, Rules } from "./requests";

interface Props {
  kind: Kind;
  isNew: boolean;
  preview: Preview;
  rules: Rules;
  onChange: (rules: Rules) => void;
}

/** Asks only what this file leaves open. */
export function RuleFields({ kind, isNew, preview: { labels }, rules, onChange }: Props) {
  const unknown = labels.flatMap(({ name, known }) => (name == null || known ? [] : name));
  const blank = labels.find(({ name }) => name == null);
  return (
    <>
      {kind === "actions" && !isNew && (
        <Radio.Group
          label="Actions that are not in the file"
          value={rules.mode}
          onChange={(mode) => onChange({ ...rules, mode })}
        >
          <Stack gap="xs" mt="xs">
            <Radio value="merge" label="Keep them" />
            <Radio value="replace" label="Remove them" />
          </Stack>
        </Radio.Group>
      )}
      {unknown.length > 0 && !isNew && (
        <Checkbox
          label={`Add ${count(unknown.length, "new action")} for answers that the environment does not have`}
          description={unknown.slice(0, 10).join(", ") + (unknown.length > 10 ? ", …" : "")}
          checked={rules.add_actions}
          onChange={(event) => onChange({ ...rules, add_actions: event.currentTarget.checked })}
        />
      )}
      {blank && (
        <Radio.Group
          label={`${count(blank.rows, "row")} without an answer`}
          value={rules.blank}
          onChange={(blank) => onChange({ ...rules, blank })}
        >
          <Stack gap="xs" mt="xs">
            <Radio value="skip" label="Leave them out: they were never sorted" />
            <Radio value="none" label="Learn from them that no action fits" />
          </Stack>
        </Radio.Group>
      )}
    </>
  );
}
