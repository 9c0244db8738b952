import { Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { keyOf } from "../api/cache";
import { useEnvironment } from "../environments/current";
import { Choice } from "../ui/Choice";
import { Empty } from "../ui/Empty";
import { LinkButton } from "../ui/LinkButton";
import { Loaded, Loading } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { PERIODS, readActivity, type Period } from "./activity";
import { NextSteps } from "./NextSteps";

const Traffic = lazy(() => import("./Traffic"));

const PERIOD_LABELS = Object.fromEntries(
  Object.entries(PERIODS).map(([period, { label }]) => [period, label]),
) as Record<Period, string>;

export default function OverviewPage() {
  const { name, description } = useEnvironment();
  const [period, setPeriod] = useState<Period>("day");
  const query = useQuery({
    queryKey: keyOf(name, "activity", period),
    queryFn: () => readActivity(name, period),
    refetchInterval: ({ state }) => (state.data?.complete === false ? 1000 : 30_000),
  });
  return (
    <Page
      title="Overview"
      lead={description || `How ${name} is doing on live traffic.`}
      tools={
        <Choice aria-label="Period" options={PERIOD_LABELS} value={period} onChange={setPeriod} />
      }
    >
      <NextSteps />
      <Loaded query={query}>
        {(activity) => (
          <>
            {!activity.complete && (
              <Text c="dimmed" role="status">
                Dyad is still counting, so these figures will grow.
              </Text>
            )}
            {activity.total.decisions > 0 ? (
              <Suspense fallback={<Loading />}>
                <Traffic activity={activity} period={period} />
              </Suspense>
            ) : (
              <Empty
                icon={ChartLine}
                title="No live traffic in this period"
                next={
                  <LinkButton to="playground" variant="default">
                    Get the code in the playground
                  </LinkButton>
                }
              >
                Once your software asks Dyad for decisions, you will see how many, how fast and how
                good they are.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
