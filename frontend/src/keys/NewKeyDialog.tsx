import { Button, Modal, Stack, Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { CodeBlock } from "../ui/CodeBlock";
import { Failure } from "../ui/Failure";

export function NewKeyDialog({
  onCreated,
  onClose,
}: {
  onCreated: () => void;
  onClose: () => void;
}) {
  const [name, setName] = useInputState("");
  const creating = useMutation({
    mutationFn: () => answer(api.POST("/v1/keys", { body: { name: name.trim() } })),
    onSuccess: onCreated,
    gcTime: 0,
  });
  return (
    <Modal opened onClose={onClose} closeOnClickOutside={false} title="New key">
      {creating.data ? (
        <Stack>
          <Text>Copy it now and keep it secret. It is not shown again.</Text>
          <CodeBlock code={creating.data.api_key ?? ""} />
          <Button onClick={onClose}>Done</Button>
        </Stack>
      ) : (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            creating.mutate();
          }}
        >
          <Stack>
            <TextInput
              label="Name"
              description="What will use it?"
              placeholder="Help desk"
              data-autofocus
              value={name}
              onChange={setName}
            />
            <Failure title="No key was made" error={creating.error} />
            <Button type="submit" disabled={!name.trim()} loading={creating.isPending}>
              Create key
            </Button>
          </Stack>
        </form>
      )}
    </Modal>
  );
}
