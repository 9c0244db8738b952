import { Alert, Button } from "@mantine/core";
import { CircleAlert } from "lucide-react";
import { Prose } from "./Prose";

interface Props {
  title: string;
  error: { message: string } | null | undefined;
  retry?: () => unknown;
}

/** Shows nothing without an error. */
export function Failure({ title, error, retry }: Props) {
  if (!error) return null;
  return (
    <Alert color="red" title={title} icon={<CircleAlert size={18} />}>
      <div>
        <Prose text={error.message} />
      </div>
      {retry && (
        <Button variant="default" size="xs" mt="sm" onClick={() => retry()}>
          Try again
        </Button>
      )}
    </Alert>
  );
}
