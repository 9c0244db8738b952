import { Button, Code, Stack, Text, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Failure } from "../ui/Failure";
import { signIn } from "./session";

export function SignInForm() {
  const [secret, setSecret] = useState("");
  const signingIn = useMutation({ mutationFn: signIn });
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        signingIn.mutate(secret);
      }}
    >
      <Stack>
        <TextInput
          label="Sign-in link or API key"
          type="password"
          autoComplete="current-password"
          required
          withAsterisk={false}
          value={secret}
          onChange={(event) => setSecret(event.currentTarget.value)}
        />
        <Failure title="You are not signed in" error={signingIn.error} />
        <Button type="submit" loading={signingIn.isPending}>
          Sign in
        </Button>
        <Text c="dimmed" size="xs">
          Have neither? Whoever runs Dyad can print a link for you with <Code>dyad sign-in</Code>.
        </Text>
      </Stack>
    </form>
  );
}
