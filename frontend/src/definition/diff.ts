import {
  ACTION_FIELDS,
  ACTION_LABELS,
  byKey,
  SETTING_LABELS,
  SETTINGS,
  type Draft,
  type DraftAction,
} from "./draft";

interface FieldChange {
  label: string;
  before: string;
  after: string;
}

export interface Change {
  key: string;
  kind: "added" | "removed" | "changed";
  subject: string;
  fields: FieldChange[];
}

/** A value as text. Absent, null and empty all mean the same to the server, and give "". */
export function shown(value: unknown): string {
  if (value == null) return "";
  if (typeof value === "string") return value;
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return Array.isArray(value) ? value.map(shown).join("\n") : JSON.stringify(value);
}

function fieldChanges<Field extends string>(
  fields: Field[],
  labels: Record<Field, string>,
  before?: Partial<Record<Field, unknown>>,
  after?: Partial<Record<Field, unknown>>,
): FieldChange[] {
  if (before === after) return [];
  return fields
    .map((field) => ({
      label: labels[field],
      before: shown(before?.[field]),
      after: shown(after?.[field]),
    }))
    .filter((change) => change.before !== change.after);
}

export function actionChanges(before?: DraftAction, after?: DraftAction): FieldChange[] {
  // The name of an action that comes or goes is the change's subject.
  const fields = ACTION_FIELDS.filter((field) => field !== "name" || (before && after));
  return fieldChanges(fields, ACTION_LABELS, before, after);
}

/** Whether the actions that both lists have come in another order. */
export function isReordered(before: DraftAction[], after: DraftAction[]): boolean {
  const [old, now] = [byKey(before), byKey(after)];
  const kept = before.filter(({ key }) => now.has(key));
  return after.filter(({ key }) => old.has(key)).some(({ key }, at) => kept[at]?.key !== key);
}

export function diff(before: Draft, after: Draft): Change[] {
  const changes: Change[] = [];
  const settings = fieldChanges(SETTINGS, SETTING_LABELS, before.settings, after.settings);
  if (settings.length > 0) {
    changes.push({ key: "settings", kind: "changed", subject: "Settings", fields: settings });
  }
  const [old, now] = [byKey(before.actions), byKey(after.actions)];
  for (const { key, name } of [
    ...after.actions,
    ...before.actions.filter((a) => !now.has(a.key)),
  ]) {
    const kind = !old.has(key) ? "added" : now.has(key) ? "changed" : "removed";
    const fields = actionChanges(old.get(key), now.get(key));
    if (kind !== "changed" || fields.length > 0) changes.push({ key, kind, subject: name, fields });
  }
  if (isReordered(before.actions, after.actions)) {
    changes.push({
      key: "order",
      kind: "changed",
      subject: "The order of the actions",
      fields: [],
    });
  }
  return changes;
}
