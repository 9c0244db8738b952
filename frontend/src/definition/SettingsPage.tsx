import { SimpleGrid, Switch, Textarea } from "@mantine/core";
import { Allowed, Editable } from "../access/Allowed";
import { DeleteEnvironment } from "../environments/DeleteEnvironment";
import { OptionalNumber } from "../ui/OptionalNumber";
import { Page } from "../ui/Page";
import { Panel } from "../ui/Panel";
import { BackbonePanel } from "./BackbonePanel";
import { SETTING_LABELS, type Settings } from "./draft";
import { useDraft } from "./DraftProvider";

const KINDS = {
  choice: "This environment chooses one of its actions.",
  score: "This environment places a text on a scale, whose levels are its actions.",
  noul: "This environment answers a question with yes or no.",
  agent: "This environment is an agent, which works towards a goal in episodes of many steps.",
};

export default function SettingsPage() {
  const { draft, edit } = useDraft();
  const { settings } = draft;
  const isAgent = settings.type === "agent";
  const set = (changed: Partial<Settings>) =>
    edit(() => ({ settings: { ...settings, ...changed } }));
  const setRetrain = (changed: Settings["retrain"]) => {
    const retrain = { ...settings.retrain, ...changed };
    set({ retrain: retrain.after_feedback || retrain.every_seconds ? retrain : null });
  };
  return (
    <Page
      title="Settings"
      lead="How this environment decides and learns. Each save makes a new version."
    >
      <Editable scope="write" gap="lg">
        <Panel title={isAgent ? "The agent" : "The decision"} hint={KINDS[settings.type]}>
          <Textarea
            label={SETTING_LABELS.description}
            description="One sentence, as you would put it to a new colleague. Dyad reads it."
            autosize
            minRows={2}
            value={settings.description}
            onChange={(event) => set({ description: event.currentTarget.value })}
          />
        </Panel>
        {!isAgent && <WhenUnsure settings={settings} set={set} />}
        <Panel
          title="Learning by itself"
          hint="Dyad can train without being asked, whenever there is something new to learn from."
        >
          <SimpleGrid cols={{ base: 1, md: 3 }}>
            <OptionalNumber
              label={isAgent ? "Train after new episodes" : "Train after new feedback"}
              description={
                isAgent ? "How many that it can learn from." : "How many new labels or rewards."
              }
              allowDecimal={false}
              value={settings.retrain?.after_feedback}
              onChange={(after_feedback) => setRetrain({ after_feedback })}
            />
            <OptionalNumber
              label="Train on a schedule"
              description="The time between two runs."
              suffix=" hours"
              unit={3600}
              value={settings.retrain?.every_seconds}
              onChange={(seconds) => setRetrain({ every_seconds: seconds && Math.round(seconds) })}
            />
            {!isAgent && (
              <OptionalNumber
                label={SETTING_LABELS.exploration}
                description="Decisions that try an action at random."
                suffix="%"
                unit={0.01}
                max={100}
                value={settings.exploration}
                onChange={(exploration) => set({ exploration: exploration ?? 0 })}
              />
            )}
          </SimpleGrid>
        </Panel>
        <BackbonePanel value={settings.backbone} onChange={(backbone) => set({ backbone })} />
      </Editable>
      <Allowed scope="write">
        <DeleteEnvironment />
      </Allowed>
    </Page>
  );
}

function WhenUnsure({
  settings,
  set,
}: {
  settings: Settings;
  set: (changed: Partial<Settings>) => void;
}) {
  return (
    <Panel title="When Dyad is unsure" hint="To abstain is to say that a person should decide.">
      {settings.type === "choice" && (
        <Switch
          label="Abstain when no action resembles the text"
          checked={settings.abstain}
          onChange={(event) => set({ abstain: event.currentTarget.checked })}
        />
      )}
      <OptionalNumber
        label={SETTING_LABELS.target_precision}
        description="Once trained, abstain as often as it takes for this share of the answers to be right."
        suffix="%"
        unit={0.01}
        max={99.9}
        value={settings.target_precision}
        onChange={(target_precision) => set({ target_precision })}
      />
      <OptionalNumber
        label={SETTING_LABELS.think_below}
        description="At automatic effort, reason first and then decide again. Those decisions take seconds."
        suffix="%"
        unit={0.01}
        max={100}
        value={settings.think_below}
        onChange={(think_below) => set({ think_below })}
      />
    </Panel>
  );
}
