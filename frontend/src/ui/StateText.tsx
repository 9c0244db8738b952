import { Text } from "@mantine/core";
import { stateText } from "./format";

/** A state is null if it came while the tenant stored no text. */
export function StateText({ state }: { state: unknown }) {
  if (state !== null) return stateText(state);
  return (
    <Text component="span" inherit c="dimmed" fs="italic">
      The text was not stored.
    </Text>
  );
}
