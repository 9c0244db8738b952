import { Card, Group, Stack, Text, ThemeIcon, Title } from "@mantine/core";
import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

interface Props {
  icon: LucideIcon;
  title: string;
  children: ReactNode;
  /** The buttons for what to do about it. */
  next?: ReactNode;
}

export function Empty({ icon: Icon, title, children, next }: Props) {
  return (
    <Card py={48}>
      <Stack align="center" gap="xs" ta="center">
        <ThemeIcon variant="light" size={48} radius="xl">
          <Icon size={22} />
        </ThemeIcon>
        <Title order={2}>{title}</Title>
        <Text c="dimmed" maw="28rem">
          {children}
        </Text>
        {next && (
          <Group mt="sm" gap="xs" justify="center">
            {next}
          </Group>
        )}
      </Stack>
    </Card>
  );
}
