import { Button, Card, Group, Stack, Textarea } from "@mantine/core";
import { getHotkeyHandler } from "@mantine/hooks";
import type { Schemas } from "../api/client";
import { useEnvironment } from "../environments/current";
import { Choice } from "../ui/Choice";
import { modelName } from "../ui/format";
import { ArgumentsSwitch } from "./ArgumentsSwitch";
import { useModels } from "./models";

export interface Question {
  state: string;
  effort: Schemas["Effort"];
  withArguments: boolean;
  /** An adapter's id, `none` for the untrained model, or empty for the one in use. */
  model: string;
  /** The same, but empty for no comparison. */
  rival: string;
}

const EFFORTS = {
  auto: "Automatic",
  fast: "Fast",
  standard: "Standard (slower)",
  think: "Think (slowest)",
};

interface Props {
  question: Question;
  busy: boolean;
  onChange: (question: Question) => void;
  onAsk: () => void;
}

export function QuestionForm({ question, busy, onChange, onAsk }: Props) {
  const { adapter } = useEnvironment();
  const models = useModels();
  const set = (changed: Partial<Question>) => onChange({ ...question, ...changed });
  const blank = !question.state.trim();
  const ask = () => {
    if (!blank && !busy) onAsk();
  };
  return (
    <Card>
      <Stack>
        <Textarea
          label="Text to decide on"
          placeholder="Type or paste a message, as a customer would write it"
          size="md"
          labelProps={{ fz: "sm" }}
          autosize
          minRows={2}
          maxRows={12}
          value={question.state}
          onChange={(event) => set({ state: event.currentTarget.value })}
          onKeyDown={getHotkeyHandler([["mod+Enter", ask]])}
        />
        <Group align="flex-end" gap="sm">
          <Choice
            label="Effort"
            flex={{ base: "100%", xs: "0 1 11rem" }}
            options={EFFORTS}
            value={question.effort}
            onChange={(effort) => set({ effort })}
          />
          {models && (
            <>
              <Choice
                label="Model"
                flex={{ base: "100%", xs: "0 1 14rem" }}
                options={{ "": `In use: ${modelName(adapter)}`, ...models }}
                value={question.model}
                onChange={(model) => set({ model })}
              />
              <Choice
                label="Compare with"
                flex={{ base: "100%", xs: "0 1 14rem" }}
                options={{ "": "Nothing", ...models }}
                value={question.rival}
                onChange={(rival) => set({ rival })}
              />
            </>
          )}
          <ArgumentsSwitch
            checked={question.withArguments}
            onChange={(withArguments) => set({ withArguments })}
          />
          <Button
            ml="auto"
            px="xl"
            title="Ctrl+Enter"
            disabled={blank}
            loading={busy}
            onClick={ask}
          >
            Decide
          </Button>
        </Group>
      </Stack>
    </Card>
  );
}
