import { Fieldset, Group, Stack, Text, type MantineSpacing } from "@mantine/core";
import { Lock } from "lucide-react";
import type { ReactNode } from "react";
import { Prose } from "../ui/Prose";
import { useAccess, useMay, type Scope } from "./rules";

interface Props {
  scope: Scope;
  children: ReactNode;
}

/** Controls that are left out without the scope. */
export function Allowed({ scope, children }: Props) {
  return useMay(scope) && children;
}

/** Says why controls are missing. Shows nothing with the scope. */
export function WhyNot({ scope }: { scope: Scope }) {
  const reason = useAccess().lackOf(scope);
  if (!reason) return null;
  return (
    <Group role="note" gap="xs" wrap="nowrap" c="dimmed">
      <Lock size={14} style={{ flex: "none" }} />
      <Text>
        <Prose text={reason} />
      </Text>
    </Group>
  );
}

/** Fields that can be read without the scope, but not changed. */
export function Editable({ scope, gap, children }: Props & { gap?: MantineSpacing }) {
  return (
    <Fieldset variant="unstyled" miw={0} disabled={!useMay(scope)}>
      <Stack gap={gap}>
        <WhyNot scope={scope} />
        {children}
      </Stack>
    </Fieldset>
  );
}
