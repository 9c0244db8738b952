import { Button, Group, Modal, Text } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { useBlocker } from "react-router";
import { pathTo } from "../environments/current";

/** While it is mounted, leaving the environment's pages needs a second thought. */
export function LeaveGuard({ environment }: { environment: string }) {
  const home = `${pathTo(environment)}/`;
  const blocker = useBlocker(({ nextLocation }) => !`${nextLocation.pathname}/`.startsWith(home));
  useWindowEvent("beforeunload", (event) => event.preventDefault());
  const stay = () => blocker.reset?.();
  return (
    <Modal opened={blocker.state === "blocked"} onClose={stay} title="Leave without saving?">
      <Text>Your changes to {environment} will be lost.</Text>
      <Group justify="flex-end" gap="xs" mt="md">
        <Button variant="default" onClick={stay}>
          Stay
        </Button>
        <Button color="red" onClick={() => blocker.proceed?.()}>
          Leave
        </Button>
      </Group>
    </Modal>
  );
}
