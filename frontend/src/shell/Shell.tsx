import { AppShell, Box, Burger, Group, Loader, Text, UnstyledButton } from "@mantine/core";
import { useDisclosure, useMediaQuery } from "@mantine/hooks";
import { Link, ScrollRestoration, useNavigation, useParams } from "react-router";
import { PageGuard } from "../access/PageGuard";
import { AccountMenu } from "./AccountMenu";
import { Navigation } from "./Navigation";

export function Shell() {
  const [opened, { toggle, close }] = useDisclosure();
  const narrow = useMediaQuery("(max-width: 47.99em)");
  const { name } = useParams();
  const fetchingPage = useNavigation().state === "loading";
  return (
    <AppShell
      header={{ height: 56 }}
      navbar={{ width: 232, breakpoint: "sm", collapsed: { mobile: !opened } }}
      padding={{ base: "md", md: "xl" }}
      style={{ "--app-shell-border-color": "var(--line)" }}
    >
      <AppShell.Header>
        <Group h="100%" px="md" gap="sm" wrap="nowrap">
          <Burger opened={opened} onClick={toggle} hiddenFrom="sm" size="sm" aria-label="Menu" />
          <UnstyledButton component={Link} to="/" onClick={close}>
            <Group gap="xs" wrap="nowrap">
              <img src="/logo.svg" alt="" width={28} height={28} />
              <Text size="lg" fw={650} visibleFrom={name && "sm"}>
                Dyad
              </Text>
            </Group>
          </UnstyledButton>
          <Text fw={600} hiddenFrom="sm" truncate>
            {name}
          </Text>
          {fetchingPage && <Loader size="xs" />}
          <AccountMenu />
        </Group>
      </AppShell.Header>
      <AppShell.Navbar p="sm" inert={narrow && !opened} style={{ overflowY: "auto" }}>
        <Navigation onNavigate={close} />
      </AppShell.Navbar>
      <AppShell.Main>
        <Box maw="72rem" mx="auto">
          <PageGuard />
        </Box>
      </AppShell.Main>
      <ScrollRestoration getKey={(location) => location.pathname} />
    </AppShell>
  );
}
