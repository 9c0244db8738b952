import { Button, Modal, Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { ApiError } from "../api/client";
import { Failure } from "../ui/Failure";
import { Form } from "../ui/Form";
import { useSession } from "./current";
import { setPassword } from "./session";

const SHORTEST = 12;

export function PasswordDialog({ onClose }: { onClose: () => void }) {
  const { name, by_link, user } = useSession();
  const [current, setCurrent] = useInputState("");
  const [password, setNew] = useInputState("");
  const [repeated, setRepeated] = useInputState("");
  const saving = useMutation({
    mutationFn: () => setPassword({ password, current_password: by_link ? undefined : current }),
    onSuccess: () => {
      onClose();
      notifications.show({ message: "Your password is saved.", color: "teal" });
    },
    gcTime: 0,
  });
  const wrong = saving.error instanceof ApiError && saving.error.field === "current_password";
  return (
    <Modal
      opened
      onClose={onClose}
      closeOnClickOutside={false}
      title={by_link ? "Choose a password" : "Change your password"}
    >
      <Form onSubmit={() => saving.mutate()}>
        <Text>
          {user?.has_password
            ? "You will be signed out everywhere else."
            : "Your link worked only once, so you need a password to sign in again."}
        </Text>
        {/* Password managers file the password under this. */}
        <TextInput label="Email" autoComplete="username" readOnly value={name} />
        {!by_link && (
          <TextInput
            label="Current password"
            type="password"
            autoComplete="current-password"
            data-autofocus
            value={current}
            onChange={setCurrent}
            error={wrong && "This is not your current password."}
          />
        )}
        <TextInput
          label="New password"
          description={`At least ${SHORTEST} characters. A few unrelated words do well.`}
          type="password"
          autoComplete="new-password"
          data-autofocus
          value={password}
          onChange={setNew}
        />
        <TextInput
          label="Repeat it"
          type="password"
          autoComplete="new-password"
          value={repeated}
          onChange={setRepeated}
          error={!password.startsWith(repeated) && "The two differ."}
        />
        <Failure title="The password was not saved" error={wrong ? null : saving.error} />
        <Button
          type="submit"
          disabled={password.length < SHORTEST || repeated !== password}
          loading={saving.isPending}
        >
          Save password
        </Button>
      </Form>
    </Modal>
  );
}
