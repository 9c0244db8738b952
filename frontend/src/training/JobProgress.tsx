import { Progress, Text } from "@mantine/core";
import { Allowed } from "../access/Allowed";
import { refresh } from "../api/cache";
import { answer, api, byId, type Schemas } from "../api/client";
import { useEnvironment } from "../environments/current";
import { Confirm } from "../ui/Confirm";
import { number } from "../ui/format";
import { Panel } from "../ui/Panel";

const STAGES: Record<Schemas["Stage"], string> = {
  loading: "Gathering the examples",
  encoding: "Reading the examples",
  reading: "The language model is reading",
  comparing: "Asking the model in use",
  training: "Learning",
  evaluating: "Testing the new model",
  publishing: "Saving the new model",
};

const AGENT_STAGES = {
  ...STAGES,
  loading: "Gathering the episodes",
  encoding: "Reading the actions",
};

export function JobProgress({ job: { id, environment, progress } }: { job: Schemas["Job"] }) {
  const isAgent = useEnvironment().type === "agent";
  const stages = Object.keys(STAGES);
  const stagesDone = progress
    ? stages.indexOf(progress.stage) + progress.done / Math.max(progress.total, 1)
    : 0;
  const cancel = async () => {
    await answer(api.POST("/v1/jobs/{id}/cancel", byId(id)));
    await refresh(environment);
  };
  return (
    <Panel
      title="Training is under way"
      hint="You can leave this page. The model in use goes on deciding."
      tools={
        <Allowed scope="write">
          <Confirm
            label="Cancel training"
            question="Cancel this run?"
            danger
            act={cancel}
            done="Training is cancelled."
          >
            No model is made, and your {isAgent ? "episodes" : "examples"} stay as they are.
          </Confirm>
        </Allowed>
      }
    >
      <Progress
        aria-label="Training"
        size="lg"
        animated
        value={Math.max((100 * stagesDone) / stages.length, 3)}
      />
      <Text>
        <span role="status">
          {progress ? (isAgent ? AGENT_STAGES : STAGES)[progress.stage] : "Waiting for its turn"}
        </span>
        {progress &&
          progress.total > 1 &&
          `: ${number(progress.done)} of ${number(progress.total)}`}
      </Text>
    </Panel>
  );
}
