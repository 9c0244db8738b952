import { SimpleGrid } from "@mantine/core";
import type { Schemas } from "../api/client";
import { Chart } from "../ui/Chart";
import { count, modelName, number } from "../ui/format";
import { Stat } from "../ui/Stat";

const ADVANTAGES: Record<Schemas["Advantage"], string> = { grpo: "GRPO", gigpo: "GiGPO" };

// These losses are far below 1.
const small = (value: number) => String(Number(value.toPrecision(2)));

interface Props {
  report: Schemas["Report"];
  episodes: Schemas["EpisodeFigures"];
}

export function AgentReport({ report: { off_policy, training, incumbent }, episodes }: Props) {
  const { advantage, groups, steps, mean_reward, joint_losses } = episodes;
  const byStep = { x: "step", xAxisLabel: "Training step", formatY: small };
  const joint = joint_losses.length > 0;
  const leftOut = training.skipped > 0 ? `; ${number(training.skipped)} left out` : "";
  return (
    <>
      <SimpleGrid cols={{ base: 2, md: 4 }} spacing="lg">
        {/* A model for a new backbone copies the logged choices, and compares no groups. */}
        {groups > 0 && (
          <>
            <Stat
              label="Estimated reward"
              value={number(off_policy?.after.snips.value)}
              note={
                off_policy
                  ? `From 0 to 1, on ${count(off_policy.rows, "held-out episode")}`
                  : "Too few episodes to tell"
              }
            />
            <Stat
              label="Before"
              value={number(off_policy?.before.snips.value)}
              note={modelName(incumbent)}
            />
            <Stat
              label="Mean reward"
              value={number(mean_reward)}
              note={`As played, in ${count(groups, "group")}; compared by ${ADVANTAGES[advantage]}`}
            />
          </>
        )}
        <Stat
          label="Episodes learned from"
          value={number(training.rewards)}
          note={count(steps, "step") + leftOut}
        />
      </SimpleGrid>
      <SimpleGrid cols={{ base: 1, md: joint ? 2 : 1 }} spacing="lg">
        <Chart
          {...byStep}
          title="Loss"
          hint="It falls as the better steps become likelier, and should level off."
          data={training.losses.map((loss, at) => ({ step: at + 1, loss }))}
          lines={[{ name: "loss", label: "Loss" }]}
        />
        {joint && (
          <Chart
            {...byStep}
            title="The language model’s losses"
            hint="On the actions that it chose, and on what it wrote."
            data={joint_losses.map(([tokens, actions], at) => ({ step: at + 1, tokens, actions }))}
            lines={[
              { name: "actions", label: "Actions" },
              { name: "tokens", label: "Tokens", reference: true },
            ]}
            withDots={joint_losses.length < 3}
          />
        )}
      </SimpleGrid>
    </>
  );
}
