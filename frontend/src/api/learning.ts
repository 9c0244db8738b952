import { queryOptions, useMutation } from "@tanstack/react-query";
import { keyOf, paged, refresh } from "./cache";
import { answer, api, within, type Schemas } from "./client";

export function learningQuery(name: string) {
  return queryOptions({
    queryKey: keyOf(name, "learning"),
    queryFn: () => answer(api.GET("/v1/environments/{name}/learning", within(name))),
  });
}

export function isUnderWay(job: Schemas["Job"]) {
  return job.status === "queued" || job.status === "running";
}

export function jobsQuery(name: string) {
  return paged(
    keyOf(name, "jobs"),
    (cursor) => {
      const params = { path: { name }, query: { cursor, limit: 10 } };
      return answer(api.GET("/v1/environments/{name}/jobs", { params }));
    },
    (page) => page.jobs,
  );
}

export function adaptersQuery(name: string) {
  return paged(
    keyOf(name, "adapters"),
    (cursor) => {
      const params = { path: { name }, query: { cursor } };
      return answer(api.GET("/v1/environments/{name}/adapters", { params }));
    },
    (page) => page.adapters,
  );
}

/** Records the right answer to a decision. A null action says that none fits. */
export function useLabelling(name: string) {
  return useMutation({
    mutationFn: ({ decision, action }: { decision: string; action: string | null }) =>
      answer(api.POST("/v1/feedback", { body: { decision_id: decision, correct_action: action } })),
    onSuccess: () => void refresh(name, "decisions"),
  });
}
