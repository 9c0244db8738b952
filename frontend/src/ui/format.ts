const NOTHING = "–";
const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const DAY_MS = 24 * 3600_000;

type Figure = number | null | undefined;

export function number(value: Figure): string {
  return value == null ? NOTHING : numbers.format(value);
}

export function count(amount: number, noun: string): string {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Never rounds to 0% or 100%, which would claim certainty. */
export function percent(share: Figure): string {
  if (share == null) return NOTHING;
  if (share > 0 && share < 0.005) return "<1%";
  if (share < 1 && share >= 0.995) return ">99%";
  return `${Math.round(share * 100)}%`;
}

export function duration(milliseconds: Figure): string {
  if (milliseconds == null) return NOTHING;
  if (milliseconds >= 1000) return `${number(milliseconds / 1000)} s`;
  return `${Number(milliseconds.toFixed(milliseconds < 10 ? 1 : 0))} ms`;
}

export function moment(timestamp: string): string {
  return moments.format(new Date(timestamp));
}

/** A state is text, or any other JSON. */
export function stateText(state: unknown): string {
  return typeof state === "string" ? state : JSON.stringify(state, null, 2);
}

/** An adapter's id starts with a time, so its end is what tells it from the others. */
export function modelName(adapter: string | null | undefined): string {
  return adapter ? `Model ${adapter.slice(-5)}` : "Untrained model";
}

export const NONE_FITS = "None fits";
