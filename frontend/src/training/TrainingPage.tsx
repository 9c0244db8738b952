import { SimpleGrid } from "@mantine/core";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { GraduationCap } from "lucide-react";
import { isUnderWay, jobsQuery, learningQuery } from "../api/learning";
import { useEnvironment } from "../environments/current";
import { Empty } from "../ui/Empty";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { ShowMore } from "../ui/ShowMore";
import { Canaries } from "./Canaries";
import { JobTable } from "./JobTable";
import { ModelInUse } from "./ModelInUse";
import { StartTraining } from "./StartTraining";
import { useRefreshOn } from "./useRefreshOn";

export default function TrainingPage() {
  const { name, type } = useEnvironment();
  const learning = useQuery({ ...learningQuery(name), refetchInterval: 15_000 });
  const jobs = useInfiniteQuery({
    ...jobsQuery(name),
    refetchInterval: ({ state }) => (state.data?.pages[0]?.jobs.some(isUnderWay) ? 1500 : 15_000),
  });
  useRefreshOn(jobs.data?.filter(isUnderWay).length);
  useRefreshOn(learning.data && (learning.data.adapter ?? "none"));
  return (
    <Page
      title="Training"
      lead={`Training makes a new model from your ${type === "agent" ? "episodes" : "examples"}, and tests it against the one in use.`}
    >
      <Loaded query={learning}>
        {(learning) => (
          <>
            <SimpleGrid cols={{ base: 1, md: 2 }} spacing="lg">
              <StartTraining learning={learning} />
              <ModelInUse learning={learning} />
            </SimpleGrid>
            <Canaries canaries={learning.canaries} />
            <Loaded query={jobs}>
              {(jobs) =>
                jobs.length > 0 ? (
                  <JobTable jobs={jobs} />
                ) : (
                  <Empty icon={GraduationCap} title="Not trained yet">
                    Each run appears here, with a report on how well the model does.
                  </Empty>
                )
              }
            </Loaded>
            <ShowMore query={jobs} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
