import { refresh } from "../api/cache";
import { answer, api, within } from "../api/client";

/** The ways to change which model decides. */
export function serving(name: string) {
  const route = within(name);
  const change = (request: Parameters<typeof answer>[0]) =>
    answer(request).then(() => refresh(name));
  return {
    promote: (adapter: string | null) =>
      change(api.POST("/v1/environments/{name}/promote", { ...route, body: { adapter } })),
    rollBack: () => change(api.POST("/v1/environments/{name}/rollback", route)),
    startCanary: (adapter: string, share: number) =>
      change(api.POST("/v1/environments/{name}/canary", { ...route, body: { adapter, share } })),
    stopCanary: () => change(api.DELETE("/v1/environments/{name}/canary", route)),
  };
}
