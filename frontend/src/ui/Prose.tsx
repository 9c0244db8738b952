import { Code } from "@mantine/core";

/** The server's sentences, in which names stand between backticks. */
export function Prose({ text }: { text: string | undefined }) {
  const parts = text?.split(/`([^`]+)`/) ?? [];
  return parts.map((part, at) => (at % 2 ? <Code key={at}>{part}</Code> : part));
}
