import { Badge, Card, Group, Stack, Text, Title } from "@mantine/core";
import { useState } from "react";
import { Allowed } from "../access/Allowed";
import type { Schemas } from "../api/client";
import { pathTo, useEnvironment } from "../environments/current";
import { Choice } from "../ui/Choice";
import { Confirm } from "../ui/Confirm";
import { modelName } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Prose } from "../ui/Prose";
import { VERDICTS } from "./outcomes";
import { serving } from "./serving";

const SHARES = { "0.1": "10%", "0.25": "25%", "0.5": "50%" };

export function Verdict({
  gate,
  adapter,
}: {
  gate: Schemas["Gate"];
  adapter: string | null | undefined;
}) {
  const { name, adapter: inUse } = useEnvironment();
  const [share, setShare] = useState<keyof typeof SHARES>("0.5");
  const { label, colour, headline } = VERDICTS[gate.verdict];
  const { promote, startCanary } = serving(name);
  const better = gate.verdict === "better";
  const serves = Boolean(adapter) && adapter === inUse;
  return (
    <Card component="section" aria-label="Verdict">
      <Stack gap="xs">
        <Group gap={6}>
          <Badge color={colour}>{label}</Badge>
          {serves && <Badge>In use</Badge>}
        </Group>
        <Title order={2} fz="lg">
          {headline}
        </Title>
        <Text c="dimmed" maw="46rem">
          <Prose text={gate.reason} />
        </Text>
        <Group gap="xs" mt="xs">
          {adapter && !serves && (
            <Allowed scope="write">
              <Confirm
                label="Promote"
                variant={better ? "filled" : "default"}
                question={`Put ${modelName(adapter)} to use?`}
                act={() => promote(adapter)}
                done={`${modelName(adapter)} is now in use.`}
              >
                It decides on all live traffic from now on.
                {!better && " It has not been shown to be better."} You can roll back at any time.
              </Confirm>
              <Confirm
                label="Start a canary"
                question="Try it on part of the live traffic?"
                act={() => startCanary(adapter, Number(share))}
                done="Follow the canary on the training page."
              >
                Dyad promotes it once feedback shows that it is better, and stops it if it is worse.
                <Choice
                  label="Share of the traffic"
                  options={SHARES}
                  value={share}
                  onChange={setShare}
                />
              </Confirm>
            </Allowed>
          )}
          <LinkButton to={pathTo(name, "playground")} variant="default">
            Try it in the playground
          </LinkButton>
        </Group>
      </Stack>
    </Card>
  );
}
