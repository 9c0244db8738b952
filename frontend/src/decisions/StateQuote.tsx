import { Text } from "@mantine/core";
import { StateText } from "../ui/StateText";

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
      <StateText state={state} />
    </Text>
  );
}
