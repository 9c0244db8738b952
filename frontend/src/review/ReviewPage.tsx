import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { CircleCheck, Inbox } from "lucide-react";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { useLabelling } from "../api/learning";
import { pathTo, useEnvironment } from "../environments/current";
import { Empty } from "../ui/Empty";
import { Failure } from "../ui/Failure";
import { count } from "../ui/format";
import { LinkButton } from "../ui/LinkButton";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { ReviewCard } from "./ReviewCard";

export default function ReviewPage() {
  const { name } = useEnvironment();
  // The queue is read once and then holds still, so that a key never labels a text unseen.
  const query = useQuery({
    queryKey: ["review", name],
    queryFn: () =>
      answer(
        api.GET("/v1/environments/{name}/review", {
          params: { path: { name }, query: { limit: 25 } },
        }),
      ),
    staleTime: Infinity,
    gcTime: 0,
  });
  return (
    <Page
      title="Review"
      lead="The live decisions that Dyad was least sure of. Your answers here teach it the most. Those whose text was not stored are left out."
    >
      <Loaded query={query}>
        {({ decisions }) =>
          decisions.length === 0 ? (
            <Empty
              icon={Inbox}
              title="Nothing to review"
              next={
                <LinkButton to={pathTo(name, "playground")} variant="default">
                  Go to the playground
                </LinkButton>
              }
            >
              Decisions arrive here when your software sends live traffic. Until then, you can
              correct answers in the playground.
            </Empty>
          ) : (
            <Round
              key={query.dataUpdatedAt}
              decisions={decisions}
              onMore={() => void query.refetch()}
            />
          )
        }
      </Loaded>
    </Page>
  );
}

function Round({
  decisions,
  onMore,
}: {
  decisions: Schemas["LoggedDecision"][];
  onMore: () => void;
}) {
  const { name } = useEnvironment();
  const [position, setPosition] = useState(0);
  const [labels, setLabels] = useState(new Map<string, string | null>());
  const labelling = useLabelling(name);
  const decision = decisions[position];

  if (!decision) {
    const next = (
      <>
        <Button variant="default" onClick={() => setPosition(position - 1)}>
          Back
        </Button>
        <Button variant="default" onClick={onMore}>
          Review more
        </Button>
        <LinkButton to={pathTo(name, "training")}>Go to training</LinkButton>
      </>
    );
    return (
      <Empty icon={CircleCheck} title="That was the last one" next={next}>
        You labelled {count(labels.size, "decision")}. Dyad learns from them when it is next
        trained.
      </Empty>
    );
  }

  const label = (action: string | null) => {
    if (labelling.isPending) return;
    const onSuccess = () => {
      setLabels(new Map(labels).set(decision.id, action));
      setPosition(position + 1);
    };
    labelling.mutate({ decision: decision.id, action }, { onSuccess });
  };
  return (
    <>
      <Failure title="Your answer was not saved" error={labelling.error} />
      <ReviewCard
        key={decision.id}
        decision={decision}
        position={position}
        total={decisions.length}
        label={labels.get(decision.id)}
        onLabel={label}
        onMove={(step) => setPosition(Math.max(position + step, 0))}
      />
    </>
  );
}
