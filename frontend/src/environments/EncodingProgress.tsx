import { Alert, Group, Progress, Text } from "@mantine/core";
import { Allowed } from "../access/Allowed";
import { serving } from "../training/serving";
import { Confirm } from "../ui/Confirm";
import { count, number } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { pathTo, useEnvironment } from "./current";

/** The API reports this wait in the field for failures, so only its words tell the two apart. */
const WAITS_FOR_TRAINING = "for the new backbone";

export function EncodingProgress() {
  const { status, progress, served_version, encoding_error } = useEnvironment();
  if (status !== "encoding") return null;
  if (encoding_error?.includes(WAITS_FOR_TRAINING)) return <Moving />;
  return (
    <Alert
      role="status"
      color={encoding_error ? "yellow" : undefined}
      title="Dyad is reading the actions"
    >
      <Text>
        {number(progress.done)} of {count(progress.total, "action")} done.{" "}
        {served_version
          ? `Version ${served_version} goes on deciding meanwhile.`
          : "Decisions can start when it has finished."}
        {encoding_error && ` The last attempt failed, and Dyad keeps trying: ${encoding_error}`}
      </Text>
      <Progress
        mt="xs"
        aria-label="Actions read"
        value={(100 * progress.done) / Math.max(progress.total, 1)}
      />
    </Alert>
  );
}

function Moving() {
  const { name, served_version } = useEnvironment();
  return (
    <Alert role="status" title="Dyad is moving to the new backbone">
      <Text>
        It is training the model in use again. Version {served_version} goes on deciding meanwhile.
      </Text>
      <Group gap="xs" mt="xs">
        <LinkButton to={pathTo(name, "training")} variant="default" size="xs">
          Follow the run
        </LinkButton>
        <Allowed scope="write">
          <Confirm
            label="Move now, untrained"
            size="xs"
            question="Move without what it has learned?"
            act={() => serving(name).promote(null)}
            done="The untrained model is now in use."
          >
            The untrained model decides on all live traffic, until you promote another.
          </Confirm>
        </Allowed>
      </Group>
    </Alert>
  );
}
