import "@mantine/dropzone/styles.css";

import { Button, Stack, Text, ThemeIcon } from "@mantine/core";
import { Dropzone } from "@mantine/dropzone";
import { FileSpreadsheet } from "lucide-react";
import { useState } from "react";
import { Failure } from "../ui/Failure";
import type { Kind } from "./requests";

const MAX_BYTES = 64 * 2 ** 20;
const WORDING = {
  examples: {
    title: "Drop a spreadsheet of examples here",
    hint: "One column with the text, and one with the right answer. CSV, Excel (.xlsx) or JSON Lines.",
  },
  actions: {
    title: "Drop a list of actions here",
    hint: "CSV, Excel (.xlsx), JSON or YAML, an MCP tool list, OpenAI tool definitions or a semantic-router configuration.",
  },
};

export function FileDrop({
  kind,
  onFile,
}: {
  kind: Kind;
  onFile: (file: File | undefined) => void;
}) {
  const [refused, setRefused] = useState(false);
  return (
    <Stack>
      <Dropzone
        multiple={false}
        maxSize={MAX_BYTES}
        py={56}
        bg="var(--mantine-color-body)"
        inputProps={{ "aria-label": `File of ${kind}` }}
        onDrop={([file]) => onFile(file)}
        onReject={() => setRefused(true)}
      >
        <Stack align="center" gap="xs" ta="center">
          <ThemeIcon variant="light" size={48} radius="xl">
            <FileSpreadsheet size={22} />
          </ThemeIcon>
          <Text fw={600} size="md">
            {WORDING[kind].title}
          </Text>
          <Text c="dimmed" maw="28rem">
            {WORDING[kind].hint} You will see a preview before anything is saved.
          </Text>
          <Button component="span" mt="xs">
            Choose a file
          </Button>
        </Stack>
      </Dropzone>
      <Failure
        title="That cannot be imported"
        error={refused ? { message: "Choose one file of up to 64 MB." } : null}
      />
    </Stack>
  );
}
