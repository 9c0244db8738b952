import { Alert, Badge, Button, Group, Stack, Text } from "@mantine/core";
import { Check } from "lucide-react";
import { useState } from "react";
import { Allowed, WhyNot } from "../access/Allowed";
import { useMay } from "../access/rules";
import type { Schemas } from "../api/client";
import { useLabelling } from "../api/learning";
import { useEnvironment } from "../environments/current";
import { ActionSelect } from "../ui/ActionSelect";
import { Bars } from "../ui/Bars";
import { Failure } from "../ui/Failure";
import { duration, NONE_FITS, number, percent } from "../ui/format";
import { probabilityBars } from "./ranking";
import { EFFORTS } from "./wording";
import { Arguments, Reasoning } from "./Writings";

interface Props {
  decision: Schemas["Decision"];
  milliseconds: number | null | undefined;
  /** The right answer, if it was given earlier. Null says that none fits. */
  label?: string | null;
}

/** What Dyad decided and how sure it was, with a one-click correction. */
export function Answer({ decision, milliseconds, label: earlierLabel }: Props) {
  const { name, actions } = useEnvironment();
  const labelling = useLabelling(name);
  const mayLabel = useMay("feedback");
  const [label, setLabel] = useState(earlierLabel);
  const mark = (action: string | null) =>
    labelling.mutate({ decision: decision.id, action }, { onSuccess: () => setLabel(action) });

  const markButton = (name: string) => (
    <Button
      size="compact-sm"
      fz="xs"
      variant={label === name ? "filled" : "default"}
      aria-label={`Mark right: ${name}`}
      aria-pressed={label === name}
      w={86}
      leftSection={label === name && <Check size={14} />}
      disabled={labelling.isPending}
      onClick={() => mark(name)}
    >
      {label === name ? "Right" : "Mark right"}
    </Button>
  );
  const bars = probabilityBars(decision).map((bar) => ({
    ...bar,
    tool: mayLabel && markButton(bar.name),
  }));

  return (
    <Stack>
      <div>
        <Text fz={22} fw={600} className="verbatim">
          {decision.action}
        </Text>
        <Group gap={6} mt={6}>
          <Badge color="gray">{percent(decision.confidence)} confidence</Badge>
          <Badge color="gray">{EFFORTS[decision.effort]} effort</Badge>
          {milliseconds != null && <Badge color="gray">{duration(milliseconds)}</Badge>}
          {decision.score != null && (
            <Badge color="gray">Score {number(decision.score)}, counted from 0</Badge>
          )}
          {decision.explored && <Badge color="yellow">Tried at random</Badge>}
          {decision.hurried && <Badge color="yellow">Hurried by a deadline</Badge>}
          {decision.truncated && <Badge color="yellow">Read only the beginning</Badge>}
        </Group>
      </div>
      {decision.abstain && (
        <Alert role="note" color="yellow" title="Dyad abstains">
          It is not sure enough that any action fits, so a person should decide. This is its best
          guess.
        </Alert>
      )}
      <Reasoning text={decision.reasoning} />
      <Arguments of={decision} />
      <Bars label="Probabilities" bars={bars} />
      <Allowed scope="feedback">
        <Group gap="xs" wrap="nowrap">
          {actions.length > bars.length && (
            <ActionSelect
              size="xs"
              flex={1}
              aria-label="Another action is right"
              placeholder="Another action is right…"
              actions={actions}
              value={null}
              onChange={(action) => action && mark(action)}
            />
          )}
          <Button
            size="xs"
            ml="auto"
            w={86}
            px={0}
            variant={label === null ? "filled" : "default"}
            aria-pressed={label === null}
            onClick={() => mark(null)}
          >
            {NONE_FITS}
          </Button>
        </Group>
      </Allowed>
      <WhyNot scope="feedback" />
      <Failure title="Your answer was not saved" error={labelling.error} />
      <Text role="status" c="dimmed" size="xs" className="verbatim">
        {label === undefined
          ? mayLabel && "Mark the right answer, and Dyad learns from it when it is next trained."
          : `Saved: ${label === null ? "no action fits" : `${label} is right`}. Dyad learns from it when it is next trained.`}
      </Text>
    </Stack>
  );
}
