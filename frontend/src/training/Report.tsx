import { SimpleGrid } from "@mantine/core";
import type { Schemas } from "../api/client";
import { Chart } from "../ui/Chart";
import { count, modelName, number, percent } from "../ui/format";
import { Stat } from "../ui/Stat";
import { ActionFigures } from "./ActionFigures";
import { ConfusionMatrix } from "./ConfusionMatrix";

export function Report({ report }: { report: Schemas["Report"] }) {
  const { labels, training, precision } = report;
  const steps = training.losses.map((loss, at) => ({
    step: at + 1,
    loss,
    reward: training.rewards_by_step[at],
  }));
  const byStep = { data: steps, x: "step", xAxisLabel: "Training step" };
  return (
    <>
      <Figures report={report} />
      <SimpleGrid cols={{ base: 1, md: 2 }} spacing="lg">
        <Chart
          title="Accuracy against abstention"
          hint="How much of the rest is right when doubts go to a person. The estimate is cautious where few examples remain."
          data={precision
            .map((point) => ({ abstained: 1 - point.coverage, accuracy: point.precision }))
            .reverse()}
          x="abstained"
          xAxisLabel="Left to a person"
          xRange={[0, 1]}
          yRange={[
            Math.floor(Math.min(0.8, ...precision.map((point) => point.precision)) * 5) / 5,
            1,
          ]}
          lines={[{ name: "accuracy", label: "Right" }]}
          withDots={precision.length < 3}
          formatX={percent}
          formatY={percent}
        />
        <Chart
          title="Calibration"
          hint="When Dyad says 80%, it should be right 80% of the time. Near the dashes is good."
          data={calibration(labels)}
          x="probability"
          xAxisLabel="What Dyad said"
          xRange={[0, 1]}
          yRange={[0, 1]}
          lines={[
            { name: "ideal", label: "Ideal", reference: true },
            { name: "accuracy", label: "Right" },
          ]}
          withDots
          formatX={percent}
          formatY={percent}
        />
      </SimpleGrid>
      {labels && <ConfusionMatrix figures={labels} />}
      {labels && <ActionFigures actions={labels.actions} />}
      <SimpleGrid cols={{ base: 1, md: 2 }} spacing="lg">
        <Chart
          {...byStep}
          title="Loss"
          hint="The error on what it learned from. It should fall and level off."
          lines={[{ name: "loss", label: "Loss" }]}
          formatY={number}
        />
        <Chart
          {...byStep}
          title="Reward"
          hint="What it expects to earn on the same rows. It should rise."
          lines={[{ name: "reward", label: "Expected reward" }]}
          formatY={number}
        />
      </SimpleGrid>
    </>
  );
}

function calibration(labels: Schemas["LabelFigures"] | null | undefined) {
  const bins = labels?.calibration.filter((bin) => bin.rows > 0) ?? [];
  if (bins.length === 0) return [];
  return [{ probability: 0 }, ...bins, { probability: 1 }].map((bin) => ({
    ...bin,
    ideal: bin.probability,
  }));
}

function Figures({
  report: { labels, gate, off_policy, training, incumbent, language_share },
}: {
  report: Schemas["Report"];
}) {
  const before = modelName(incumbent);
  return (
    <SimpleGrid cols={{ base: 2, md: 4 }} spacing="lg">
      {off_policy && !gate.comparison ? (
        <>
          <Stat
            label="Estimated reward"
            value={number(off_policy.after.doubly_robust.value)}
            note={`From ${count(off_policy.rows, "decision")}`}
          />
          <Stat
            label="Before"
            value={number(off_policy.before.doubly_robust.value)}
            note={before}
          />
        </>
      ) : (
        <>
          <Stat
            label="Accuracy"
            value={percent(gate.comparison?.after ?? labels?.accuracy)}
            note="On examples that it had not seen"
          />
          <Stat label="Before" value={percent(gate.comparison?.before)} note={before} />
        </>
      )}
      <Stat
        label="Learned from"
        value={number(training.labels + training.rewards)}
        note={`${count(training.labels, "example")}, ${count(training.rewards, "reward")}`}
      />
      <Stat
        label="Standard effort"
        value={percent(language_share)}
        note="The other decisions are fast"
      />
    </SimpleGrid>
  );
}
