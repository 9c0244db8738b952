import { Badge } from "@mantine/core";
import { NONE_FITS } from "./format";

export function ActionBadge({ action }: { action: string | null | undefined }) {
  return (
    <Badge maw="100%" color={action == null ? "gray" : undefined} title={action ?? undefined}>
      {action ?? NONE_FITS}
    </Badge>
  );
}
