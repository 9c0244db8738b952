import { queryOptions } from "@tanstack/react-query";
import { cache, SESSION_KEY } from "../api/cache";
import { answer, api, FROM_DASHBOARD, hasStatus, type Schemas } from "../api/client";

const RENEW_EVERY_MS = 4 * 60_000;

/** Null when signed out. Each read renews the cookie, and reads pause while the tab is hidden. */
export const sessionQuery = queryOptions({
  queryKey: SESSION_KEY,
  queryFn: () =>
    answer(api.POST("/v1/session/refresh")).catch((error: unknown) => {
      if (hasStatus(error, 401)) return null;
      throw error;
    }),
  refetchInterval: RENEW_EVERY_MS,
});

export function tokenIn(link: string): string | undefined {
  return /#token=([^&\s]+)/.exec(link)?.[1];
}

/** Takes a sign-in link or an API key. */
export function proofIn(secret: string): Schemas["SignIn"] {
  const token = tokenIn(secret);
  return token ? { token } : { api_key: secret.trim() };
}

export async function signIn(body: Schemas["SignIn"]) {
  const session = await answer(
    api.POST("/v1/session", { params: { header: FROM_DASHBOARD }, body }),
  );
  cache.setQueryData(sessionQuery.queryKey, session);
  return session;
}

export async function setPassword(body: Schemas["NewPassword"]) {
  const session = await answer(api.PUT("/v1/session/password", { body }));
  cache.setQueryData(sessionQuery.queryKey, session);
}

export async function signOut() {
  await answer(api.DELETE("/v1/session", { params: { header: FROM_DASHBOARD } }));
  // A fresh page keeps nothing of this tenant in memory.
  location.assign("/");
}
