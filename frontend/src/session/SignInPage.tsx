import { Card, Center, Stack, Title } from "@mantine/core";
import type { ReactNode } from "react";
import { SignInForm } from "./SignInForm";

export function SignInPage({ children }: { children: ReactNode }) {
  return (
    <Center component="main" mih="90dvh" p="md">
      <title>Sign in · Dyad</title>
      <Card w="25rem" padding="xl">
        <Stack>
          <img src="/logo.svg" alt="" width={40} height={40} />
          <Title order={1}>Sign in to Dyad</Title>
          {children}
          <SignInForm />
        </Stack>
      </Card>
    </Center>
  );
}
