import { Button, Modal, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { CodeBlock } from "./CodeBlock";
import { Failure } from "./Failure";
import { Form } from "./Form";

export interface Secret {
  code: string;
  /** What to do with it. */
  advice: string;
}

interface Props {
  title: string;
  /** Of the button. */
  label: string;
  ready?: boolean;
  issue: () => Promise<Secret>;
  onClose: () => void;
  /** The fields. */
  children: ReactNode;
}

/** A form whose answer is a secret that the server gives only once. */
export function SecretDialog({ title, label, ready = true, issue, onClose, children }: Props) {
  const issuing = useMutation({ mutationFn: issue, gcTime: 0 });
  const { data: secret, isPending } = issuing;
  return (
    <Modal
      opened
      // A secret that is on its way would be lost.
      onClose={() => !isPending && onClose()}
      closeOnClickOutside={false}
      title={title}
      classNames={{ title: "verbatim" }}
    >
      {secret ? (
        <Stack>
          <Text className="verbatim">{secret.advice}</Text>
          <CodeBlock code={secret.code} />
          <Button onClick={onClose}>Done</Button>
        </Stack>
      ) : (
        <Form onSubmit={() => issuing.mutate()}>
          {children}
          <Failure title="Nothing was changed" error={issuing.error} />
          <Button type="submit" disabled={!ready} loading={isPending}>
            {label}
          </Button>
        </Form>
      )}
    </Modal>
  );
}
