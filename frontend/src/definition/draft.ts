import type { Schemas } from "../api/client";

/** `key` is the action's id or, until it is saved and has one, a stand-in. */
export type DraftAction = Schemas["ActionSpec"] & { key: string };
export type Settings = Omit<Schemas["Definition"], "actions">;

/** A definition in the form in which it is edited, compared and merged. */
export interface Draft {
  settings: Settings;
  actions: DraftAction[];
}

export const SETTING_LABELS: Record<keyof Settings, string> = {
  description: "What is being decided",
  type: "Kind of decision",
  abstain: "May abstain",
  target_precision: "Target accuracy",
  exploration: "Exploration",
  retrain: "Automatic training",
  reward_range: "Reward range",
  default_reward: "Default reward",
  backbone: "Backbone",
  think_below: "Think below a confidence of",
};
export const SETTINGS = Object.keys(SETTING_LABELS) as (keyof Settings)[];

export const ACTION_LABELS = {
  name: "Name",
  description: "Description",
  examples: "Examples",
  parameters: "Parameters",
  merges: "Takes over from",
};
export const ACTION_FIELDS = Object.keys(ACTION_LABELS) as (keyof typeof ACTION_LABELS)[];

export function toDraft(definition: Schemas["Definition"]): Draft {
  return {
    settings: Object.fromEntries(SETTINGS.map((field) => [field, definition[field]])) as Settings,
    actions: definition.actions.map((action) => ({ ...action, key: action.id })),
  };
}

export function toSpec({ settings, actions }: Draft): Schemas["DefinitionSpec"] {
  return { ...settings, actions: actions.map((action) => ({ ...action, key: undefined })) };
}

let actionsAdded = 0;

export function newAction(): DraftAction {
  return { key: `new-${++actionsAdded}`, name: "" };
}

export function byKey(actions: DraftAction[]): Map<string, DraftAction> {
  return new Map(actions.map((action) => [action.key, action]));
}
