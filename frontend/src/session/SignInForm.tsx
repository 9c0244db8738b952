import { Anchor, Button, Code, Stack, Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { hasStatus } from "../api/client";
import { Failure } from "../ui/Failure";
import { Form } from "../ui/Form";
import { proofIn, signIn } from "./session";

const REQUIRED = { required: true, withAsterisk: false };

export function SignInForm({ email: knownEmail = "" }: { email?: string }) {
  const [bySecret, setBySecret] = useState(false);
  const [email, setEmail] = useInputState(knownEmail);
  const [password, setPassword] = useInputState("");
  const [secret, setSecret] = useInputState("");
  // Asked for only once the password has proved good for several tenants.
  const [tenant, setTenant] = useState<string>();
  const signingIn = useMutation({
    mutationFn: () =>
      signIn(
        bySecret ? proofIn(secret) : { email, password, tenant_id: tenant?.trim() || undefined },
      ),
    onError: (error) => {
      if (hasStatus(error, 409)) setTenant("");
    },
    gcTime: 0,
  });
  const { error } = signingIn;
  return (
    <Form onSubmit={() => signingIn.mutate()}>
      {bySecret ? (
        <TextInput
          label="Sign-in link or API key"
          type="password"
          autoComplete="off"
          {...REQUIRED}
          value={secret}
          onChange={setSecret}
        />
      ) : (
        <>
          {/* Browsers refuse some addresses for type="email" that the API accepts. */}
          <TextInput
            label="Email"
            inputMode="email"
            autoComplete="username"
            autoCapitalize="none"
            {...REQUIRED}
            value={email}
            onChange={setEmail}
          />
          <TextInput
            label="Password"
            type="password"
            autoComplete="current-password"
            {...REQUIRED}
            value={password}
            onChange={setPassword}
          />
        </>
      )}
      <Failure
        title={hasStatus(error, 409) ? "Choose a tenant" : "You are not signed in"}
        error={error}
      />
      {!bySecret && tenant !== undefined && (
        <TextInput
          label="Tenant id"
          description="Copy the id of the one that you want to work in."
          autoFocus
          value={tenant}
          onChange={(event) => setTenant(event.currentTarget.value)}
        />
      )}
      <Button type="submit" loading={signingIn.isPending}>
        Sign in
      </Button>
      <Stack gap={6} align="flex-start">
        <Anchor
          component="button"
          type="button"
          size="sm"
          onClick={() => {
            setBySecret(!bySecret);
            signingIn.reset();
          }}
        >
          {bySecret ? "Use an email and a password" : "Use a link or an API key"}
        </Anchor>
        <Text c="dimmed" size="xs">
          {hasStatus(error, 429) ? "Cannot wait?" : "No password, or forgotten it?"} An owner can
          make you a sign-in link, and whoever runs Dyad can print one with{" "}
          <Code>dyad sign-in</Code>.
        </Text>
      </Stack>
    </Form>
  );
}
