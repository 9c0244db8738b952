import { Button, Code, Stack } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { Check, Copy } from "lucide-react";
import { useRef } from "react";

export function CodeBlock({ code }: { code: string }) {
  const clipboard = useClipboard();
  const block = useRef<HTMLElement>(null);
  const copy = () => {
    clipboard.copy(code);
    // Browsers offer no clipboard to a page on plain HTTP, so the text is left ready to copy.
    if (!isSecureContext && block.current) getSelection()?.selectAllChildren(block.current);
  };
  return (
    <Stack gap="xs">
      <Code block ref={block} tabIndex={0} mah={320} p="sm" className="verbatim">
        {code}
      </Code>
      <Button
        variant="default"
        size="xs"
        mr="auto"
        leftSection={clipboard.copied ? <Check size={14} /> : <Copy size={14} />}
        onClick={copy}
      >
        {clipboard.copied ? "Copied" : clipboard.error ? "Press Ctrl+C to copy" : "Copy"}
      </Button>
    </Stack>
  );
}
