import { Group, Text } from "@mantine/core";
import { skipToken, useQuery } from "@tanstack/react-query";
import { Allowed } from "../access/Allowed";
import { answer, api, byId, type Schemas } from "../api/client";
import { useEnvironment } from "../environments/current";
import { Confirm } from "../ui/Confirm";
import { modelName, moment, percent } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Panel } from "../ui/Panel";
import { serving } from "./serving";

export function ModelInUse({
  learning: { adapter: id, target },
}: {
  learning: Schemas["Learning"];
}) {
  const { name, type } = useEnvironment();
  const { data: adapter } = useQuery({
    queryKey: ["adapter", id],
    queryFn: id ? () => answer(api.GET("/v1/adapters/{id}", byId(id))) : skipToken,
    staleTime: Infinity,
  });
  return (
    <Panel title="In use" hint="The model that decides on live traffic.">
      <div>
        <Text fz={22} fw={600}>
          {modelName(id)}
        </Text>
        <Text c="dimmed">
          {!id &&
            (type === "agent"
              ? "It has not learned from any episode."
              : "It goes by the actions’ names, descriptions and examples alone.")}
          {adapter && `Trained on ${moment(adapter.created_at)}, from version ${adapter.version}.`}
          {target &&
            ` To meet your target accuracy, it answers about ${percent(target.coverage)} of texts.`}
        </Text>
      </div>
      {id && (
        <Group gap="xs">
          {adapter && (
            <LinkButton to={adapter.job} variant="default">
              Read its report
            </LinkButton>
          )}
          <Allowed scope="write">
            <Confirm
              label="Roll back"
              question="Go back to the model before?"
              act={serving(name).rollBack}
              done="Rolled back."
            >
              The model that was in use before the last promotion decides again, at once. You can
              promote this one again from its report.
            </Confirm>
          </Allowed>
        </Group>
      )}
    </Panel>
  );
}
