import { queryOptions } from "@tanstack/react-query";
import { cache } from "../api/cache";
import { answer, api, byId, type Schemas } from "../api/client";
import type { Secret } from "../ui/SecretDialog";

export type Key = Schemas["ListedKey"];

export const keysQuery = queryOptions({
  queryKey: ["keys"],
  queryFn: () => answer(api.GET("/v1/keys")),
});

const refreshKeys = () => cache.invalidateQueries({ queryKey: keysQuery.queryKey });

function secretOf({ api_key }: Schemas["CreatedKey"]): Secret {
  void refreshKeys();
  return { code: api_key ?? "", advice: "Copy it now and keep it secret. It is not shown again." };
}

export async function createKey(body: Schemas["NewKey"]) {
  return secretOf(await answer(api.POST("/v1/keys", { body })));
}

export async function rotateKey(id: string, grace_seconds: number) {
  const request = { ...byId(id), body: { grace_seconds } };
  return secretOf(await answer(api.POST("/v1/keys/{id}/rotate", request)));
}

export async function revokeKey(id: string) {
  await answer(api.DELETE("/v1/keys/{id}", byId(id)));
  await refreshKeys();
}
