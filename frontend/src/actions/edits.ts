import { byKey, type DraftAction } from "../definition/draft";

export function search(actions: DraftAction[], query: string): DraftAction[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return actions;
  return actions.filter(({ name, description, examples }) => {
    const text = [name, description, ...(examples ?? [])].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** Adds the action, or replaces the one with its key, at `position`. */
export function place(actions: DraftAction[], action: DraftAction, position: number) {
  return actions.filter(({ key }) => key !== action.key).toSpliced(position, 0, action);
}

export function remove(actions: DraftAction[], keys: Set<string>): DraftAction[] {
  return actions.filter(({ key }) => !keys.has(key));
}

/** The server knows the merged actions by the names that they have in `saved`. */
export function mergeInto(
  actions: DraftAction[],
  keys: Set<string>,
  survivor: string,
  saved: DraftAction[],
) {
  const isMerged = ({ key, name }: DraftAction) => keys.has(key) && name !== survivor;
  const merged = actions.filter(isMerged);
  const savedByKey = byKey(saved);
  const names = merged.flatMap(({ key, merges }) =>
    [savedByKey.get(key)?.name ?? [], merges ?? []].flat(),
  );
  return actions
    .filter((action) => !isMerged(action))
    .map((action) => {
      if (action.name !== survivor) return action;
      const examples = new Set([action, ...merged].flatMap(({ examples }) => examples ?? []));
      return { ...action, examples: [...examples], merges: [...(action.merges ?? []), ...names] };
    });
}

export interface Replacement {
  field: "name" | "description";
  find: string;
  replacement: string;
}

export function replaceText(
  actions: DraftAction[],
  keys: Set<string>,
  { field, find, replacement }: Replacement,
) {
  return actions.map((action) => {
    const text = action[field];
    if (!keys.has(action.key) || !find || !text?.includes(find)) return action;
    return { ...action, [field]: text.replaceAll(find, () => replacement) };
  });
}
