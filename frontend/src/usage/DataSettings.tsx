import { Switch, Text } from "@mantine/core";
import { useState } from "react";
import { Allowed, Editable } from "../access/Allowed";
import type { Schemas } from "../api/client";
import { Confirm } from "../ui/Confirm";
import { count } from "../ui/format";
import { OptionalNumber } from "../ui/OptionalNumber";
import { Panel } from "../ui/Panel";
import { saveSettings } from "./tenant";

type Settings = Schemas["TenantSettings"];

export function DataSettings({ saved }: { saved: Settings }) {
  // Only what was touched, so that the other field follows another owner's save.
  const [edits, setEdits] = useState<Partial<Settings>>({});
  const settings = { ...saved, ...edits };
  const { retention_days: days, store_text } = settings;
  const deletes = (days ?? Infinity) < (saved.retention_days ?? Infinity);
  const save = async () => {
    await saveSettings(settings);
    setEdits({});
  };
  return (
    <Panel title="What Dyad keeps" hint="This holds for all of your environments.">
      <Editable scope="admin">
        <OptionalNumber
          label="Delete decisions after"
          description="Those with feedback stay. Agents’ episodes go too, even with rewards. Leave it empty to keep all."
          placeholder="Never"
          suffix={days === 1 ? " day" : " days"}
          allowDecimal={false}
          max={36_500}
          value={days}
          onChange={(retention_days) => setEdits({ ...edits, retention_days })}
        />
        <Switch
          label="Store the text of decisions"
          description="Without it, nobody can read, search or review new decisions, and Dyad learns from their vectors alone."
          checked={store_text}
          onChange={(event) => setEdits({ ...edits, store_text: event.currentTarget.checked })}
        />
      </Editable>
      <Allowed scope="admin">
        <Confirm
          label={deletes ? "Save and delete" : "Save"}
          variant="filled"
          mr="auto"
          danger={deletes}
          disabled={days === saved.retention_days && store_text === saved.store_text}
          question={deletes ? "Delete older decisions?" : "Change what Dyad keeps?"}
          act={save}
          done="The settings are saved."
        >
          <Text>
            {days === null
              ? "Decisions and episodes are kept for ever."
              : `Decisions without feedback, and agents’ episodes, are deleted after ${count(days, "day")}.`}
            {deletes && " Those that are older go at once, and this cannot be undone."}
          </Text>
          <Text>
            {store_text
              ? "New decisions are logged with their text."
              : "New decisions are logged without their text. Text that is stored already stays."}
          </Text>
        </Confirm>
      </Allowed>
    </Panel>
  );
}
