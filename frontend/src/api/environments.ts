import { queryOptions } from "@tanstack/react-query";
import { cache, keyOf, paged, refresh } from "./cache";
import { answer, api, within, type Schemas } from "./client";

export type Environment = Schemas["Environment"];

export const environmentsQuery = paged(
  ["environments"],
  (cursor) => answer(api.GET("/v1/environments", { params: { query: { cursor } } })),
  (page) => page.environments,
);

export function environmentQuery(name: string) {
  return queryOptions({
    queryKey: keyOf(name, "definition"),
    queryFn: () => answer(api.GET("/v1/environments/{name}", within(name))),
    refetchInterval: ({ state }) => (state.data?.status === "encoding" ? 1000 : false),
  });
}

/** Makes a write fail with 412 unless `version` is the latest or, without one, the name is new. */
export function onlyOver(version: number | undefined) {
  return version === undefined ? { "If-None-Match": "*" } : { "If-Match": `"${version}"` };
}

export async function saveEnvironment(
  name: string,
  body: Schemas["DefinitionSpec"],
  editedVersion?: number,
) {
  const request = { ...within(name), headers: onlyOver(editedVersion), body };
  const saved = await answer(api.PUT("/v1/environments/{name}", request));
  cache.setQueryData(environmentQuery(name).queryKey, saved);
  void refresh(name, "versions");
  return saved;
}

/** Drops all that was read under a name, which a new environment may take. */
export function forgetEnvironment(name: string) {
  cache.removeQueries({ predicate: ({ queryKey }) => queryKey[1] === name });
}
