import {
  ActionIcon,
  Button,
  Group,
  Menu,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useMutation, useQuery } from "@tanstack/react-query";
import { ChevronDown, LogOut, Moon, Sun } from "lucide-react";
import { sessionQuery, signOut } from "../session/session";

export function AccountMenu() {
  const session = useQuery({ ...sessionQuery, enabled: false });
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
      <Menu position="bottom-end">
        <Menu.Target>
          <Button variant="subtle" color="gray" maw={170} rightSection={<ChevronDown size={14} />}>
            {session.data?.tenant ?? "Account"}
          </Button>
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Item leftSection={<LogOut size={16} />} onClick={() => signingOut.mutate()}>
            Sign out
          </Menu.Item>
        </Menu.Dropdown>
      </Menu>
    </Group>
  );
}
