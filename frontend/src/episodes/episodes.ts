import { queryOptions } from "@tanstack/react-query";
import { keyOf, paged } from "../api/cache";
import { answer, api, byId, type Schemas } from "../api/client";

export type Episode = Schemas["Episode"];

export function episodesQuery(name: string, group: string) {
  return paged(
    keyOf(name, "episodes", "list", group),
    (cursor) => {
      const params = { path: { name }, query: { group: group || undefined, cursor, limit: 50 } };
      return answer(api.GET("/v1/environments/{name}/episodes", { params }));
    },
    (page) => page.episodes,
  );
}

export function episodeQuery(name: string, id: string) {
  return queryOptions({
    queryKey: keyOf(name, "episodes", "one", id),
    queryFn: () => answer(api.GET("/v1/episodes/{id}", byId(id))),
  });
}

/** Other episodes belong to the software that plays them. */
export function isOpenInPlayground({ source, ended_at }: Episode) {
  return source === "playground" && !ended_at;
}

export function rewardRange({ reward_range }: Schemas["Definition"]) {
  const [worst = 0, best = 1] = reward_range ?? [];
  return [worst, best] as const;
}
