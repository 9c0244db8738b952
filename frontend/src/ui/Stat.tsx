import { Card, Text } from "@mantine/core";

export function Stat({ label, value, note }: { label: string; value: string; note: string }) {
  return (
    <Card padding="md" role="group" aria-label={label}>
      <Text c="dimmed">{label}</Text>
      <Text fz={26} fw={600} lh={1.4}>
        {value}
      </Text>
      <Text c="dimmed" size="xs">
        {note}
      </Text>
    </Card>
  );
}
