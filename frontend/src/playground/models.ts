import { useInfiniteQuery } from "@tanstack/react-query";
import { adaptersQuery } from "../api/learning";
import { useEnvironment } from "../environments/current";
import { modelName, moment } from "../ui/format";

/** The label of each value that a request's `adapter` can have. Null until one is trained. */
export function useModels(): Record<string, string> | null {
  const { data: adapters = [] } = useInfiniteQuery(adaptersQuery(useEnvironment().name));
  if (adapters.length === 0) return null;
  const trained = adapters.map(
    ({ id, created_at }) => [id, `${modelName(id)}, ${moment(created_at)}`] as const,
  );
  return { none: modelName(null), ...Object.fromEntries(trained) };
}
