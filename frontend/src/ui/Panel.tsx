import { Box, Card, Group, Stack, Text, Title } from "@mantine/core";
import type { ReactNode } from "react";

interface Props {
  title: string;
  hint?: ReactNode;
  tools?: ReactNode;
  children?: ReactNode;
}

export function Panel({ title, hint, tools, children }: Props) {
  return (
    <Card component="section" aria-label={title} miw={0}>
      <Stack>
        <Group justify="space-between" align="flex-start" gap="xs">
          <Box flex="1 1 12rem" miw={0}>
            <Title order={2} className="verbatim">
              {title}
            </Title>
            {hint && (
              <Text c="dimmed" mt={2}>
                {hint}
              </Text>
            )}
          </Box>
          {tools && <Group gap="xs">{tools}</Group>}
        </Group>
        {children}
      </Stack>
    </Card>
  );
}
