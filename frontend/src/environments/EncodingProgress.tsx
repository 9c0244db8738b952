import { Alert, Progress, Text } from "@mantine/core";
import { count, number } from "../ui/format";
import { useEnvironment } from "./current";

export function EncodingProgress() {
  const { status, progress, served_version, encoding_error } = useEnvironment();
  if (status !== "encoding") return null;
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
