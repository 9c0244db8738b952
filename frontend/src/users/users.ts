import { queryOptions } from "@tanstack/react-query";
import type { Role } from "../access/roles";
import { cache, refreshSession } from "../api/cache";
import { answer, api, byId, type Schemas } from "../api/client";
import { moment } from "../ui/format";
import type { Secret } from "../ui/SecretDialog";

export type User = Schemas["User"];

export const usersQuery = queryOptions({
  queryKey: ["users"],
  queryFn: () => answer(api.GET("/v1/users")),
});

const refreshUsers = () => cache.invalidateQueries({ queryKey: usersQuery.queryKey });

function secretOf({ email, link }: Schemas["InvitedUser"]): Secret {
  if (!link) throw new Error("Dyad gave no link. Make a new one.");
  return {
    code: location.origin + link.path,
    advice: `Send this link to ${email} yourself: Dyad sends no mail. It works once, until ${moment(link.expires_at)}, and is not shown again.`,
  };
}

export async function addUser(body: Schemas["NewUser"]) {
  const invited = await answer(api.POST("/v1/users", { body }));
  void refreshUsers();
  return secretOf(invited);
}

export async function makeLink(id: string) {
  return secretOf(await answer(api.POST("/v1/users/{id}/sign-in-links", byId(id))));
}

export async function setRole(id: string, role: Role) {
  await answer(api.PUT("/v1/users/{id}/role", { ...byId(id), body: { role } }));
  // The role may be the caller's own.
  await Promise.all([refreshSession(), refreshUsers()]);
}

export async function removeUser(id: string) {
  await answer(api.DELETE("/v1/users/{id}", byId(id)));
  await refreshUsers();
}
