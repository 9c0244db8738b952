import { useSearchParams } from "react-router";
import type { paths } from "../api/schema";

type Query = NonNullable<paths["/v1/environments/{name}/decisions"]["get"]["parameters"]["query"]>;

const FIELDS = [
  "text",
  "action",
  "source",
  "effort",
  "abstain",
  "feedback",
  "max_probability",
  "from",
  "to",
] as const;

/** As the controls hold them: text, which is empty when the filter is off. Dates are local days. */
export type Filters = Record<(typeof FIELDS)[number], string>;

/** The filters live in the address, so that a view can be bookmarked and shared. */
export function useFilters() {
  const [search, setSearch] = useSearchParams();
  const filters = Object.fromEntries(
    FIELDS.map((field) => [field, search.get(field) ?? ""]),
  ) as Filters;
  const set = (field: keyof Filters, value: string) => {
    // Read afresh, because a debounced call may come from an earlier render.
    const next = new URLSearchParams(location.search);
    if (value) next.set(field, value);
    else next.delete(field);
    setSearch(next, { replace: true });
  };
  return { filters, set, clear: () => setSearch({}), active: Object.values(filters).some(Boolean) };
}

function startOfDay(day: string, daysLater = 0): string {
  const start = new Date(`${day}T00:00`);
  start.setDate(start.getDate() + daysLater);
  return Number.isNaN(start.getTime()) ? "" : start.toISOString();
}

export function toQuery(filters: Filters): Query {
  const query = { ...filters, from: startOfDay(filters.from), to: startOfDay(filters.to, 1) };
  return Object.fromEntries(Object.entries(query).filter(([, value]) => value));
}
