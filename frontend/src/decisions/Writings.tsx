import { Alert, Code, Text } from "@mantine/core";
import { useEffect, useRef, type ReactNode } from "react";
import type { Schemas } from "../api/client";
import { Prose } from "../ui/Prose";

export function Captioned({ caption, children }: { caption: string; children: ReactNode }) {
  return (
    <div role="group" aria-label={caption}>
      <Text size="xs" c="dimmed" mb={4} aria-hidden>
        {caption}
      </Text>
      {children}
    </div>
  );
}

interface Props {
  text: string | null | undefined;
  /** Keeps the end in view. */
  growing?: boolean;
}

/** Shows nothing for a choice that was made without reasoning. */
export function Reasoning({ text, growing }: Props) {
  const box = useRef<HTMLParagraphElement>(null);
  useEffect(() => {
    if (growing) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [text, growing]);
  if (text == null) return null;
  return (
    <Captioned caption="Reasoning">
      <Text
        ref={box}
        pl="sm"
        mah={240}
        tabIndex={0}
        className="verbatim"
        style={{ overflowY: "auto", borderLeft: "2px solid var(--accent)" }}
      >
        {text.trim() || "The model wrote nothing."}
      </Text>
    </Captioned>
  );
}

/** Shows nothing unless they were asked for. */
export function Arguments({ of: written }: { of: Schemas["Writings"] }) {
  if (written.arguments_error) {
    return (
      <Alert role="note" color="yellow" title="No arguments were written">
        <Prose text={written.arguments_error} />
      </Alert>
    );
  }
  if (!written.arguments) return null;
  return (
    <Captioned caption="Arguments">
      <Code block tabIndex={0} mah={240} p="sm" className="verbatim">
        {JSON.stringify(written.arguments, null, 2)}
      </Code>
    </Captioned>
  );
}
