import { actionChanges, isReordered, shown } from "./diff";
import {
  ACTION_FIELDS,
  ACTION_LABELS,
  byKey,
  SETTING_LABELS,
  SETTINGS,
  type Draft,
  type DraftAction,
} from "./draft";

export type Side = "mine" | "theirs";

/** Something that both sides changed, each in its own way. */
interface Clash extends Record<Side, string> {
  id: string;
  subject: string;
}

/**
 * A three-way merge, field by field. `choices` settles clashes by their id, and the draft is fit
 * to save only when it settles them all.
 */
export function merge(base: Draft, mine: Draft, theirs: Draft, choices: Record<string, Side>) {
  const clashes: Clash[] = [];

  function settle<Value>(clash: Clash, sides: Record<Side, Value>): Value {
    clashes.push(clash);
    return sides[choices[clash.id] ?? "theirs"];
  }

  function mergeValue(id: string, subject: string, was: unknown, my: unknown, their: unknown) {
    if (shown(my) === shown(was) || shown(my) === shown(their)) return their;
    if (shown(their) === shown(was)) return my;
    return settle(
      { id, subject, mine: shown(my), theirs: shown(their) },
      { mine: my, theirs: their },
    );
  }

  function mergeAction(was?: DraftAction, my?: DraftAction, their?: DraftAction) {
    if (my && their) {
      const fields = ACTION_FIELDS.map((field) => {
        const [id, subject] = [`${their.key} ${field}`, `${their.name}: ${ACTION_LABELS[field]}`];
        return [field, mergeValue(id, subject, was?.[field], my[field], their[field])] as const;
      });
      return { ...their, ...Object.fromEntries(fields) };
    }
    const kept = my ?? their;
    if (!was || !kept) return kept;
    if (actionChanges(was, kept).length === 0) return undefined;
    const fate = (action?: DraftAction) => (action ? "Keep it, as edited" : "Remove it");
    const clash = { id: was.key, subject: was.name, mine: fate(my), theirs: fate(their) };
    return settle(clash, { mine: my, theirs: their });
  }

  const settings = SETTINGS.map((field) => {
    const [was, my, their] = [base, mine, theirs].map((draft) => draft.settings[field]);
    return [field, mergeValue(field, SETTING_LABELS[field], was, my, their)] as const;
  });

  const [old, their] = [byKey(base.actions), byKey(theirs.actions)];
  const my = byKey(pairAdditions(old, mine.actions, theirs.actions));
  const order = isReordered(base.actions, mine.actions) ? [my, their] : [their, my];
  const keys = new Set(order.flatMap((side) => [...side.keys()]));
  const actions = [...keys].flatMap(
    (key) => mergeAction(old.get(key), my.get(key), their.get(key)) ?? [],
  );

  const draft: Draft = {
    settings: { ...theirs.settings, ...Object.fromEntries(settings) },
    actions,
  };
  return { draft, clashes };
}

/** Actions that both sides added under one name are one action, so mine take their keys. */
function pairAdditions(old: Map<string, DraftAction>, mine: DraftAction[], theirs: DraftAction[]) {
  const added = new Map(
    theirs.filter(({ key }) => !old.has(key)).map(({ name, key }) => [name, key]),
  );
  return mine.map((action) =>
    old.has(action.key) ? action : { ...action, key: added.get(action.name) ?? action.key },
  );
}
