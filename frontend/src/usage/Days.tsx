import { SimpleGrid } from "@mantine/core";
import type { Schemas } from "../api/client";
import { Chart } from "../ui/Chart";
import { DAY_MS, number } from "../ui/format";
import { Stat } from "../ui/Stat";

const COUNTS = [
  ["requests", "Requests", "To any route"],
  ["refused", "Refused", "By a limit or a full queue"],
  ["decisions", "Decisions", "Without replays"],
  ["tokens", "Tokens", "Read for decisions"],
] as const;

const dates = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

interface Props {
  days: Schemas["DailyUsage"][];
  /** Of the period, in days. */
  length: number;
  until: number;
}

export function Days({ days, length, until }: Props) {
  // The API leaves out the days without requests, which need their place on the axis.
  const used = new Map(days.map((day) => [Date.parse(day.day), day]));
  const last = Math.max(until - (until % DAY_MS), ...used.keys());
  const data = Array.from({ length }, (_, at) => {
    const time = last - (length - 1 - at) * DAY_MS;
    return { ...used.get(time), time };
  });
  const chart = (name: string, label: string) => (
    <Chart
      title={`${label} by day`}
      hint="Days are in UTC."
      data={data}
      x="time"
      lines={[{ name, label, type: "bar" }]}
      formatX={(time) => dates.format(time)}
      formatY={(value) => short.format(value)}
      wholeNumbers
    />
  );
  return (
    <>
      <SimpleGrid cols={{ base: 2, md: 4 }} spacing="lg">
        {COUNTS.map(([name, label, note]) => (
          <Stat
            key={name}
            label={label}
            value={number(days.reduce((sum, day) => sum + day[name], 0))}
            note={note}
          />
        ))}
      </SimpleGrid>
      <SimpleGrid cols={{ base: 1, md: 2 }} spacing="lg">
        {chart("requests", "Requests")}
        {chart("decisions", "Decisions")}
      </SimpleGrid>
    </>
  );
}
