import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api } from "../api/client";
import { Choice } from "../ui/Choice";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { DataSettings } from "./DataSettings";
import { Days } from "./Days";
import { Limits } from "./Limits";
import { tenantQuery } from "./tenant";

/** By days. */
const PERIODS = { 7: "Last 7 days", 30: "Last 30 days", 90: "Last 90 days", 365: "Last year" };

async function readUsage(days: number) {
  const usage = await answer(api.GET("/v1/usage", { params: { query: { days } } }));
  return { usage, length: days, until: Date.now() };
}

export default function UsagePage() {
  const [period, setPeriod] = useState("30");
  const tenant = useQuery(tenantQuery);
  const query = useQuery({
    queryKey: ["usage", period],
    queryFn: () => readUsage(Number(period)),
    placeholderData: keepPreviousData,
  });
  return (
    <Page
      title="Usage"
      lead="What all of your environments use, and what Dyad keeps."
      tools={
        <Choice<string> aria-label="Period" options={PERIODS} value={period} onChange={setPeriod} />
      }
    >
      <Loaded query={tenant}>
        {(tenant) => (
          <>
            <Loaded query={query}>
              {({ usage, length, until }) => (
                <>
                  <Days days={usage.days} length={length} until={until} />
                  <Limits tenant={tenant} usage={usage} />
                </>
              )}
            </Loaded>
            <DataSettings saved={tenant.settings} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
