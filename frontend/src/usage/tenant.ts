import { queryOptions } from "@tanstack/react-query";
import { cache } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";

export const tenantQuery = queryOptions({
  queryKey: ["tenant"],
  queryFn: () => answer(api.GET("/v1/tenant")),
});

export async function saveSettings(body: Schemas["TenantSettings"]) {
  cache.setQueryData(tenantQuery.queryKey, await answer(api.PUT("/v1/tenant/settings", { body })));
}
