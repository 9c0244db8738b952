import { Box, Group, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";

export interface Bar {
  name: string;
  /** From 0 to 1. */
  share: number;
  figure: string;
  muted?: boolean;
  tool?: ReactNode;
}

/** Named shares. The figure says what the bar shows, so the bar is only for the eye. */
export function Bars({ label, bars }: { label: string; bars: Bar[] }) {
  return (
    <Stack component="ul" aria-label={label} gap="sm" m={0} p={0}>
      {bars.map(({ name, share, figure, muted, tool }) => (
        <Group component="li" key={name} wrap="nowrap">
          <Box flex={1} miw={0}>
            <Group justify="space-between" wrap="nowrap" mb={4}>
              <Text truncate title={name}>
                {name}
              </Text>
              <Text c="dimmed" flex="none">
                {figure}
              </Text>
            </Group>
            <Box h={6} bdrs={3} bg="var(--line)">
              <Box
                h={6}
                bdrs={3}
                w={`${share * 100}%`}
                bg="var(--accent)"
                opacity={muted ? 0.45 : 1}
              />
            </Box>
          </Box>
          {tool}
        </Group>
      ))}
    </Stack>
  );
}
