import { Box, Group, Stack, Text, Title } from "@mantine/core";
import type { ReactNode } from "react";

interface Props {
  title: string;
  lead: ReactNode;
  tools?: ReactNode;
  children: ReactNode;
}

export function Page({ title, lead, tools, children }: Props) {
  return (
    <Stack gap="lg">
      <title>{`${title} · Dyad`}</title>
      <Group justify="space-between" align="flex-start">
        <Box flex="1 1 20rem" miw={0}>
          <Title order={1}>{title}</Title>
          <Text c="dimmed" mt={4} maw="46rem" lineClamp={4} className="verbatim">
            {lead}
          </Text>
        </Box>
        {tools && <Group gap="xs">{tools}</Group>}
      </Group>
      {children}
    </Stack>
  );
}
