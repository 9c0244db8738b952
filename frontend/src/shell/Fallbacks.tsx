import { Button, Center, Container, Loader } from "@mantine/core";
import { Compass, Unplug } from "lucide-react";
import { Empty } from "../ui/Empty";
import { LinkButton } from "../ui/LinkButton";

export function Splash() {
  return (
    <Center h="90dvh">
      <title>Dyad</title>
      <Loader role="status" aria-label="Loading" />
    </Center>
  );
}

export function NotFound() {
  return (
    <Empty
      icon={Compass}
      title="There is nothing here"
      next={<LinkButton to="/">See all environments</LinkButton>}
    >
      <title>Not found · Dyad</title>
      The address may be mistyped, or belong to another account.
    </Empty>
  );
}

export function Crash() {
  const reload = <Button onClick={() => location.reload()}>Reload</Button>;
  return (
    <Container component="main" size="sm" py={96}>
      <title>Dyad</title>
      <Empty icon={Unplug} title="This page could not be shown" next={reload}>
        Dyad may have been updated, or be out of reach for a moment. Reloading usually helps.
      </Empty>
    </Container>
  );
}
