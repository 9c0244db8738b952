import { Button, Group, Modal, Stack, TextInput, type ButtonProps } from "@mantine/core";
import { useDisclosure, useInputState } from "@mantine/hooks";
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
  /** A name that has to be typed first. */
  toType?: string;
  onOpen?: () => void;
  onClose?: () => void;
}

/** A button that asks before it acts, and keeps the question open if the server refuses. */
export function Confirm(props: Props) {
  const { label, question, children, act, done, danger, toType, onOpen, onClose, ...button } =
    props;
  const [typed, setTyped] = useInputState("");
  const [opened, { open, close }] = useDisclosure(false, {
    onOpen,
    onClose: () => {
      setTyped("");
      onClose?.();
    },
  });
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
      <Modal
        opened={opened}
        onClose={close}
        onExitTransitionEnd={acting.reset}
        title={question}
        classNames={{ title: "verbatim" }}
      >
        <Stack fz="sm">
          {children}
          {toType && (
            <TextInput
              label={`Type “${toType}” to confirm`}
              classNames={{ label: "verbatim" }}
              autoComplete="off"
              autoCapitalize="none"
              data-autofocus
              value={typed}
              onChange={setTyped}
            />
          )}
          <Failure title="Nothing was changed" error={acting.error} />
          <Group justify="flex-end" gap="xs">
            <Button variant="default" onClick={close}>
              Not now
            </Button>
            <Button
              color={danger ? "red" : undefined}
              disabled={toType !== undefined && typed.trim() !== toType}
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
