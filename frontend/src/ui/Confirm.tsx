import { Button, Group, Modal, Stack, type ButtonProps } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Failure } from "./Failure";

interface Props extends ButtonProps {
  label: string;
  question: string;
  /** What will happen. */
  children: ReactNode;
  act: () => Promise<unknown>;
  /** Announced afterwards. */
  done: string;
  danger?: boolean;
}

/** A button that asks before it acts, and keeps the question open if the server refuses. */
export function Confirm({ label, question, children, act, done, danger, ...button }: Props) {
  const [opened, { open, close }] = useDisclosure();
  const acting = useMutation({
    mutationFn: act,
    onSuccess: () => {
      close();
      notifications.show({ message: done, color: "teal" });
    },
  });
  return (
    <>
      <Button variant="default" {...button} onClick={open}>
        {label}
      </Button>
      <Modal opened={opened} onClose={close} onExitTransitionEnd={acting.reset} title={question}>
        <Stack fz="sm">
          {children}
          <Failure title="Nothing was changed" error={acting.error} />
          <Group justify="flex-end" gap="xs">
            <Button variant="default" onClick={close}>
              Not now
            </Button>
            <Button
              color={danger ? "red" : undefined}
              loading={acting.isPending}
              onClick={() => acting.mutate()}
            >
              {label}
            </Button>
          </Group>
        </Stack>
      </Modal>
    </>
  );
}
