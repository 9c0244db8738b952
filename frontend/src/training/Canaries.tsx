import { Badge, Group, Text } from "@mantine/core";
import { Allowed } from "../access/Allowed";
import type { Schemas } from "../api/client";
import { useEnvironment } from "../environments/current";
import { Confirm } from "../ui/Confirm";
import { count, modelName, number, percent } from "../ui/format";
import { Panel } from "../ui/Panel";
import { serving } from "./serving";

const STATUSES: Record<Schemas["CanaryStatus"], [label: string, colour: string]> = {
  waiting: ["Waiting", "gray"],
  running: ["Running", "indigo"],
  promoted: ["Promoted", "teal"],
  rejected: ["Was worse", "red"],
  inconclusive: ["No clear result", "gray"],
  stopped: ["Stopped", "gray"],
};

function findings(
  { judged = 0, differing = 0, canary_reward, incumbent_reward }: Schemas["Canary"],
  isAgent: boolean,
) {
  if (judged === 0) return "No feedback so far.";
  const seen = isAgent
    ? `${count(judged, "result")}, each of a group or a single episode.`
    : `Feedback on ${count(judged, "text")}; the models disagree on ${number(differing)}.`;
  if (canary_reward == null || incumbent_reward == null) return seen;
  return `${seen} On those it scores ${percent(canary_reward)} against ${percent(incumbent_reward)}.`;
}

export function Canaries({ canaries }: { canaries: Schemas["Canary"][] }) {
  const { name, type } = useEnvironment();
  if (canaries.length === 0) return null;
  const stop = canaries.some(({ status }) => status === "running") && (
    <Allowed scope="write">
      <Confirm
        label="Stop the canary"
        question="Stop the canary?"
        act={serving(name).stopCanary}
        done="The canary is stopped."
      >
        Its share of the traffic goes back to the model in use.
      </Confirm>
    </Allowed>
  );
  return (
    <Panel
      title="Canaries"
      hint="A canary tries a model on part of the live traffic, and promotes it once feedback shows that it is better."
      tools={stop}
    >
      {canaries.slice(0, 5).map((canary) => (
        <div key={canary.id}>
          <Group gap="xs">
            <Text fw={600}>
              {modelName(canary.adapter)} on {percent(canary.share)} of traffic
            </Text>
            <Badge color={STATUSES[canary.status][1]}>{STATUSES[canary.status][0]}</Badge>
          </Group>
          <Text c="dimmed">{findings(canary, type === "agent")}</Text>
        </div>
      ))}
    </Panel>
  );
}
