import { createContext, use } from "react";
import type { Schemas } from "../api/client";

export type Session = Schemas["Session"];

export const CurrentSession = createContext<Session | null>(null);

/** Who is signed in or, while they are asked to sign in again, who was. */
export function useSession(): Session {
  const session = use(CurrentSession);
  if (!session) throw new Error("This page is not under the SessionGate.");
  return session;
}
