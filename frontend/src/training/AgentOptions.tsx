import { Checkbox } from "@mantine/core";
import type { Schemas } from "../api/client";
import { Choice } from "../ui/Choice";

export type AgentSettings = Record<"joint" | "low_rank", boolean> & {
  advantage: Schemas["Advantage"];
};

const ADVANTAGES = { gigpo: "Episodes and their steps (GiGPO)", grpo: "Whole episodes (GRPO)" };

interface Props {
  settings: AgentSettings;
  onChange: (settings: AgentSettings) => void;
}

export function AgentOptions({ settings, onChange }: Props) {
  const set = (changed: Partial<AgentSettings>) => onChange({ ...settings, ...changed });
  return (
    <>
      <Checkbox
        label="Train the language model too"
        description="Joint training of a low-rank update. This takes much longer."
        checked={settings.joint}
        onChange={(event) => set({ joint: event.currentTarget.checked })}
      />
      <Checkbox
        label="Train the action encoder in depth"
        description="Low-rank updates of what reads the actions. This takes minutes."
        checked={settings.low_rank}
        onChange={(event) => set({ low_rank: event.currentTarget.checked })}
      />
      <Choice
        label="What to compare within a group"
        maw="20rem"
        options={ADVANTAGES}
        value={settings.advantage}
        onChange={(advantage) => set({ advantage })}
      />
    </>
  );
}
