import { Text } from "@mantine/core";
import type { Schemas } from "../api/client";
import { Bars } from "../ui/Bars";
import { number } from "../ui/format";
import { Panel } from "../ui/Panel";

const MIB = 2 ** 20;

function bar(name: string, used: number, limit = 0, unit = "") {
  const share = used < limit ? used / limit : 1;
  return { name, share, figure: `${number(used)} of ${number(limit)}${unit}` };
}

export function Limits({ tenant, usage }: { tenant: Schemas["Tenant"]; usage: Schemas["Usage"] }) {
  const { limits, stored_bytes } = tenant;
  const bars = [
    bar("Actions", usage.actions, limits.actions),
    bar("Unfinished training runs", usage.jobs, limits.jobs),
    bar("Storage, estimated", stored_bytes / MIB, limits.storage_mib, " MiB"),
  ];
  return (
    <Panel title="Limits" hint="Whoever runs Dyad sets these.">
      <Bars label="Use of the limits" bars={bars} />
      <Text c="dimmed">
        Each second, you may send {number(limits.requests_per_second)} requests and{" "}
        {number(limits.tokens_per_second)} tokens. A gateway works on{" "}
        {number(limits.concurrent_requests)} of your requests at once.
      </Text>
    </Panel>
  );
}
