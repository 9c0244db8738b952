import { Button, Group, NumberInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Allowed, WhyNot } from "../access/Allowed";
import { refresh } from "../api/cache";
import { answer, api, byId, type Schemas } from "../api/client";
import { useEnvironment } from "../environments/current";
import { rewardRange } from "../episodes/episodes";
import { Failure } from "../ui/Failure";
import { Panel } from "../ui/Panel";

export function RewardForm({ episode }: { episode: Schemas["Episode"] }) {
  const environment = useEnvironment();
  const [worst, best] = rewardRange(environment);
  const [typed, setTyped] = useState<string | number>("");
  const route = byId(episode.id);
  const sending = useMutation({
    mutationFn: (body: Schemas["EpisodeReward"] | null) =>
      answer(
        body
          ? api.POST("/v1/episodes/{id}/rewards", { ...route, body })
          : api.POST("/v1/episodes/{id}/end", route),
      ),
    onSuccess: () => setTyped(""),
    onSettled: () => refresh(environment.name, "episodes"),
  });
  const reward = Number.parseFloat(String(typed));
  const blank = Number.isNaN(reward);
  return (
    <Panel title="How it went" hint="Reward the last step and go on, or end the episode.">
      <WhyNot scope="feedback" />
      <Failure title="Nothing was changed" error={sending.error} />
      <Allowed scope="feedback">
        <Group align="flex-end" gap="xs">
          <NumberInput
            label={`Reward, from ${worst} to ${best}`}
            flex={{ base: "100%", xs: "0 1 11rem" }}
            value={typed}
            onChange={setTyped}
          />
          <Button
            variant="default"
            disabled={blank || sending.isPending}
            onClick={() => sending.mutate({ reward, step: episode.steps })}
          >
            Reward step {episode.steps}
          </Button>
          <Button
            variant="default"
            ml="auto"
            disabled={sending.isPending}
            onClick={() => sending.mutate(blank ? null : { reward })}
          >
            {blank ? "End episode" : "End with this reward"}
          </Button>
        </Group>
      </Allowed>
    </Panel>
  );
}
