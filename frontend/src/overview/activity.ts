import { answer, api } from "../api/client";

export const PERIODS = {
  hour: { label: "Last hour", step: "minute", steps: 60, ticks: { timeStyle: "short" } },
  day: { label: "Last 24 hours", step: "hour", steps: 24, ticks: { timeStyle: "short" } },
  week: {
    label: "Last 7 days",
    step: "hour",
    steps: 168,
    ticks: { weekday: "short", hour: "numeric" },
  },
  month: {
    label: "Last 30 days",
    step: "day",
    steps: 30,
    ticks: { month: "short", day: "numeric", timeZone: "UTC" },
  },
  quarter: {
    label: "Last 90 days",
    step: "day",
    steps: 90,
    ticks: { month: "short", day: "numeric", timeZone: "UTC" },
  },
} as const;

export type Period = keyof typeof PERIODS;
export type Activity = Awaited<ReturnType<typeof readActivity>>;

export function readActivity(name: string, period: Period) {
  const { step, steps } = PERIODS[period];
  const params = { path: { name }, query: { step, steps } };
  return answer(api.GET("/v1/environments/{name}/activity", { params }));
}
