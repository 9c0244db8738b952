import { Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { useEnvironment } from "../environments/current";
import { Choice } from "../ui/Choice";
import { Failure } from "../ui/Failure";
import { Panel } from "../ui/Panel";
import { SETTING_LABELS } from "./draft";

const DEFAULT = "default";

interface Props {
  /** Missing for the default one. */
  value: string | null | undefined;
  onChange: (backbone: string | null) => void;
}

/** Left out where there is nothing to choose. */
export function BackbonePanel({ value, onChange }: Props) {
  const { backbone: saved, adapter } = useEnvironment();
  const { data, error, refetch } = useQuery({
    queryKey: ["backbones"],
    queryFn: () => answer(api.GET("/v1/backbones")),
  });
  const backbones = data?.backbones ?? [];
  if (backbones.length < 2 && !saved && !value && !error) return null;

  const current = value ?? DEFAULT;
  const chosen = backbones.find(({ name }) => name === current);
  const names = [DEFAULT, ...backbones.map(({ name }) => name), saved ?? DEFAULT, current];
  return (
    <Panel
      title="What Dyad builds on"
      hint="A backbone is a language model with a sentence encoder."
    >
      <Failure title="The backbones could not be listed" error={error} retry={refetch} />
      <Choice
        label={SETTING_LABELS.backbone}
        description={chosen && `${chosen.model} with ${chosen.sentence_model}.`}
        error={data && !chosen && "This server no longer has it. Choose another."}
        styles={{ wrapper: { maxWidth: "20rem" } }}
        options={Object.fromEntries(names.map((name) => [name, name]))}
        value={current}
        onChange={(name) => onChange(name === DEFAULT ? null : name)}
      />
      {adapter && current !== (saved ?? DEFAULT) && (
        <Text c="dimmed" role="note">
          Once you save, Dyad trains the model in use again for this backbone, and goes on deciding
          with the old one meanwhile.
        </Text>
      )}
    </Panel>
  );
}
