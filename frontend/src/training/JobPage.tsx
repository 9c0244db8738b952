import { Alert, Anchor } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { ArrowLeft, CircleSlash } from "lucide-react";
import { Link, useParams } from "react-router";
import { keyOf } from "../api/cache";
import { answer, api, byId, hasStatus } from "../api/client";
import { isUnderWay } from "../api/learning";
import { pathTo, useEnvironment } from "../environments/current";
import { NotFound } from "../shell/Fallbacks";
import { Empty } from "../ui/Empty";
import { Failure } from "../ui/Failure";
import { modelName, moment } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { AgentReport } from "./AgentReport";
import { JobProgress } from "./JobProgress";
import { Report } from "./Report";
import { useRefreshOn } from "./useRefreshOn";
import { Verdict } from "./Verdict";

export default function JobPage() {
  const { name } = useEnvironment();
  const { job: id = "" } = useParams();
  const query = useQuery({
    queryKey: keyOf(name, "job", id),
    queryFn: () => answer(api.GET("/v1/jobs/{id}", byId(id))),
    refetchInterval: ({ state }) => (state.data && isUnderWay(state.data) ? 700 : false),
  });
  const job = query.data;
  useRefreshOn(job?.status);
  if (hasStatus(query.error, 404) || (job && job.environment !== name)) return <NotFound />;
  return (
    <Page
      title={job?.adapter ? modelName(job.adapter) : "Training run"}
      lead={job && `Started on ${moment(job.created_at)}.`}
      tools={
        <LinkButton
          to={pathTo(name, "training")}
          variant="default"
          leftSection={<ArrowLeft size={16} />}
        >
          All runs
        </LinkButton>
      }
    >
      <Loaded query={query}>
        {(job) => (
          <>
            {isUnderWay(job) && <JobProgress job={job} />}
            {job.status === "failed" && (
              <Failure
                title="Training failed"
                error={{ message: job.error ?? "No cause was given." }}
              />
            )}
            {job.status === "cancelled" && (
              <Empty icon={CircleSlash} title="This run was cancelled">
                It changed nothing.
              </Empty>
            )}
            {job.report && <Verdict gate={job.report.gate} adapter={job.adapter} />}
            {job.follow_up && (
              <Alert role="note">
                The language model had no time to read everything, so{" "}
                <Anchor
                  component={Link}
                  to={pathTo(name, `training/${job.follow_up}`)}
                  inherit
                  underline="always"
                >
                  a second run
                </Anchor>{" "}
                reads the rest and may do better still.
              </Alert>
            )}
            {job.report?.episodes ? (
              <AgentReport report={job.report} episodes={job.report.episodes} />
            ) : (
              job.report && <Report report={job.report} />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
