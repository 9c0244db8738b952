import { SimpleGrid } from "@mantine/core";
import { Bars } from "../ui/Bars";
import { Chart } from "../ui/Chart";
import { count, duration, number, percent } from "../ui/format";
import { Panel } from "../ui/Panel";
import { Stat } from "../ui/Stat";
import { PERIODS, type Activity, type Period } from "./activity";

export default function Traffic({
  activity: { points, total, actions },
  period,
}: {
  activity: Activity;
  period: Period;
}) {
  const { step, ticks } = PERIODS[period];
  const times = new Intl.DateTimeFormat(undefined, ticks);
  const overTime = {
    data: points.map((point) => ({
      ...point,
      time: Date.parse(point.start),
      abstention: point.decisions > 0 ? point.abstained / point.decisions : null,
    })),
    x: "time",
    formatX: (time: number) => times.format(time),
    withDots: true,
  };
  // A multiple of 20% gives the axis round ticks.
  const topAbstention =
    Math.ceil(5 * Math.max(0.2, ...overTime.data.map(({ abstention }) => abstention ?? 0))) / 5;
  const most = Math.max(...actions.map(({ decisions }) => decisions));
  const commonest = actions.slice(0, 5).map(({ action, decisions }) => ({
    name: action,
    share: decisions / most,
    figure: `${number(decisions)} · ${percent(decisions / total.decisions)}`,
  }));
  return (
    <>
      <SimpleGrid cols={{ base: 2, md: 4 }} spacing="lg">
        <Stat
          label="Decisions"
          value={number(total.decisions)}
          note={`${percent(total.confidence)} mean confidence`}
        />
        <Stat
          label="Typical latency"
          value={duration(total.latency_p50_ms)}
          note={`95% within ${duration(total.latency_p95_ms)}`}
        />
        <Stat
          label="Reward"
          value={percent(total.reward)}
          note={`From feedback on ${count(total.feedback, "decision")}`}
        />
        <Stat
          label="Abstained"
          value={percent(total.abstained / total.decisions)}
          note={`${number(total.abstained)} left to a person`}
        />
      </SimpleGrid>
      <SimpleGrid cols={{ base: 1, md: 2 }} spacing="lg">
        <Chart
          {...overTime}
          title="Volume"
          hint={`Decisions in each ${step}.`}
          lines={[{ name: "decisions", label: "Decisions", type: "bar" }]}
          formatY={number}
          wholeNumbers
        />
        <Panel title="Commonest actions" hint="Where the traffic went.">
          <Bars label="Decisions by action" bars={commonest} />
        </Panel>
        <Chart
          {...overTime}
          title="Reward"
          hint="How good the decisions were, by your feedback."
          lines={[{ name: "reward", label: "Reward" }]}
          yRange={[0, 1]}
          formatY={percent}
        />
        <Chart
          {...overTime}
          title="Abstention"
          hint="The share that Dyad left to a person."
          lines={[{ name: "abstention", label: "Abstained" }]}
          yRange={[0, topAbstention]}
          formatY={percent}
        />
        <Chart
          {...overTime}
          title="Latency"
          hint="How long a decision took."
          lines={[
            { name: "latency_p50_ms", label: "Typical" },
            { name: "latency_p95_ms", label: "95% within", reference: true },
          ]}
          formatY={duration}
        />
        <Chart
          {...overTime}
          title="Drift"
          hint="How far the mix of actions has moved from before."
          lines={[{ name: "drift", label: "Drift" }]}
          yRange={[0, 1]}
          formatY={percent}
        />
      </SimpleGrid>
    </>
  );
}
