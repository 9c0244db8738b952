/** What a session may do. The gateway enforces it; here it only spares people its refusals. */
import { matchPath } from "react-router";
import type { Schemas } from "../api/client";
import { useSession, type Session } from "../session/current";

export type Scope = Schemas["Scope"];

/** A page needs the scopes of every pattern that it matches. */
const PAGE_SCOPES: Record<string, Scope[]> = {
  "/": ["read"],
  "/new": ["read", "write"],
  "/usage": ["read"],
  "/users": ["admin"],
  "/keys": ["admin"],
  "/audit": ["admin"],
  "/environments/:name/*": ["read"],
  "/environments/:name/:kind/import": ["write"],
  "/environments/:name/playground": ["decide"],
  "/environments/:name/review": ["feedback"],
};
const BEYOND_ONE_ENVIRONMENT = ["/new", "/usage"];

const DEEDS: Record<Scope, string> = {
  decide: "ask for decisions",
  feedback: "label decisions",
  read: "see environments and their decisions",
  write: "edit, import, train or delete",
  admin: "manage users, keys and what is stored, or read the audit trail",
};

function lackOf(scope: Scope, { scopes, user }: Session): string | undefined {
  if (scopes.includes(scope)) return undefined;
  return user
    ? `As ${user.role === "viewer" ? "a" : "an"} ${user.role}, you cannot ${DEEDS[scope]}. An owner can change your role.`
    : `The key that you signed in with lacks the scope \`${scope}\`, so you cannot ${DEEDS[scope]}.`;
}

function barTo(path: string, session: Session): string | undefined {
  const matches = (pattern: string) => matchPath(pattern, path);
  const lack = Object.entries(PAGE_SCOPES)
    .flatMap(([pattern, scopes]) => (matches(pattern) ? scopes : []))
    .map((scope) => lackOf(scope, session))
    .find(Boolean);
  const own = session.environment;
  if (lack || !own) return lack;
  const named = matches("/environments/:name/*")?.params.name ?? own;
  return named !== own || BEYOND_ONE_ENVIRONMENT.some(matches)
    ? `The key that you signed in with is only for the environment \`${own}\`.`
    : undefined;
}

/** Each gives the reason why not, or undefined if the caller may. */
export function useAccess() {
  const session = useSession();
  return {
    lackOf: (scope: Scope) => lackOf(scope, session),
    barTo: (path: string) => barTo(path, session),
  };
}

export function useMay(scope: Scope): boolean {
  return !useAccess().lackOf(scope);
}
