import { Text } from "@mantine/core";
import { stateText } from "../ui/format";

export function StateQuote({ state }: { state: unknown }) {
  return (
    <Text
      component="blockquote"
      size="md"
      p="md"
      bdrs="md"
      bg="var(--canvas)"
      mah={280}
      tabIndex={0}
      className="verbatim"
      style={{ overflowY: "auto" }}
    >
      {stateText(state)}
    </Text>
  );
}
