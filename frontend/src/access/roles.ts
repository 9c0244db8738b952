import type { Schemas } from "../api/client";

export type Role = Schemas["Role"];

export const ROLES: Record<Role, string> = { viewer: "Viewer", editor: "Editor", owner: "Owner" };

export const ROLE_POWERS: Record<Role, string> = {
  viewer: "Reads and exports, and changes nothing.",
  editor: "Also edits, imports, labels, trains and deletes.",
  owner: "Also manages users, keys and what is stored, and reads the audit trail.",
};
