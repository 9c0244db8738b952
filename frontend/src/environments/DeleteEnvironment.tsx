import { Text } from "@mantine/core";
import { flushSync } from "react-dom";
import { useNavigate } from "react-router";
import { cache } from "../api/cache";
import { answer, api, within } from "../api/client";
import { environmentsQuery, forgetEnvironment } from "../api/environments";
import { useDraft } from "../definition/DraftProvider";
import { Confirm } from "../ui/Confirm";
import { Panel } from "../ui/Panel";

export function DeleteEnvironment() {
  const { base, discard } = useDraft();
  const { name, type } = base;
  const navigate = useNavigate();
  const remove = async () => {
    await answer(api.DELETE("/v1/environments/{name}", within(name)));
    cache.removeQueries({ queryKey: environmentsQuery.queryKey });
    // Unsaved changes would hold the page back, and a page that lingers would read it all again.
    flushSync(discard);
    await navigate("/", { replace: true, flushSync: true });
    forgetEnvironment(name);
  };
  return (
    <Panel
      title="Delete this environment"
      hint={`Its actions, ${type === "agent" ? "episodes" : "examples, decisions, feedback"} and models go with it.`}
      tools={
        <Confirm
          label="Delete environment"
          variant="light"
          color="red"
          danger
          question={`Delete ${name}?`}
          toType={name}
          act={remove}
          done={`${name} is deleted.`}
        >
          <Text>
            All of its data is deleted, and software that uses it stops working. This cannot be
            undone.
          </Text>
        </Confirm>
      }
    />
  );
}
