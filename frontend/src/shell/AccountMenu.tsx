import {
  ActionIcon,
  Badge,
  Button,
  Group,
  Menu,
  Text,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { ChevronDown, KeyRound, LogOut, Moon, Sun } from "lucide-react";
import { useState } from "react";
import { ROLES } from "../access/roles";
import { useSession } from "../session/current";
import { PasswordDialog } from "../session/PasswordDialog";
import { signOut } from "../session/session";

export function AccountMenu() {
  const { tenant, name, user, by_link, scopes, environment } = useSession();
  // Until the user says otherwise, a session that began with their link asks for a password.
  const [choosing, setChoosing] = useState<boolean>();
  const { setColorScheme } = useMantineColorScheme();
  const otherScheme = useComputedColorScheme() === "dark" ? "light" : "dark";
  const signingOut = useMutation({
    mutationFn: signOut,
    onError: ({ message }) =>
      notifications.show({ title: "Still signed in", message, color: "red" }),
  });
  return (
    <Group ml="auto" gap={4} wrap="nowrap">
      <ActionIcon
        variant="subtle"
        color="gray"
        size="lg"
        aria-label={`Use the ${otherScheme} theme`}
        onClick={() => setColorScheme(otherScheme)}
      >
        {otherScheme === "dark" ? <Moon size={18} /> : <Sun size={18} />}
      </ActionIcon>
      {user && (
        <Badge color="gray" flex="none" visibleFrom="sm">
          {ROLES[user.role]}
        </Badge>
      )}
      <Menu position="bottom-end">
        <Menu.Target>
          <Button
            variant="subtle"
            color="gray"
            maw={{ base: 150, sm: 280 }}
            rightSection={<ChevronDown size={14} />}
          >
            <Text component="span" inherit truncate lh={1.5}>
              {name}
            </Text>
          </Button>
        </Menu.Target>
        <Menu.Dropdown maw={300}>
          <Menu.Label className="verbatim">
            <Text fw={600} c="var(--mantine-color-text)">
              {name}
            </Text>
            {user ? ROLES[user.role] : "An API key"} of {tenant}
            {!user && <div>Scopes: {scopes.join(", ")}</div>}
            {environment && <div>Only in {environment}</div>}
          </Menu.Label>
          <Menu.Divider />
          {user && (
            <Menu.Item leftSection={<KeyRound size={16} />} onClick={() => setChoosing(true)}>
              {user.has_password ? "Change password" : "Choose a password"}
            </Menu.Item>
          )}
          <Menu.Item leftSection={<LogOut size={16} />} onClick={() => signingOut.mutate()}>
            Sign out
          </Menu.Item>
        </Menu.Dropdown>
      </Menu>
      {user && (choosing ?? by_link) && <PasswordDialog onClose={() => setChoosing(false)} />}
    </Group>
  );
}
