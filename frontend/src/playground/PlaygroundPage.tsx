import { SimpleGrid } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { FlaskConical } from "lucide-react";
import { useState } from "react";
import { answer, api, within } from "../api/client";
import { Answer } from "../decisions/Answer";
import { Neighbours } from "../decisions/Neighbours";
import { useEnvironment } from "../environments/current";
import { Empty } from "../ui/Empty";
import { Failure } from "../ui/Failure";
import { modelName } from "../ui/format";
import { Loading } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Panel } from "../ui/Panel";
import { QuestionForm, type Question } from "./QuestionForm";
import { SnippetPanel } from "./SnippetPanel";

function requestFor({ state, effort }: Question, adapter: string) {
  return { state, ...(effort !== "auto" && { effort }), ...(adapter && { adapter }) };
}

/** Asks one model after the other, so that neither's time includes waiting for its rival. */
async function decide(name: string, question: Question) {
  const results = [];
  for (const adapter of question.rival ? [question.model, question.rival] : [question.model]) {
    const body = { ...requestFor(question, adapter), source: "playground" as const, top_k: 10 };
    const start = performance.now();
    const decision = await answer(
      api.POST("/v1/environments/{name}/decisions", { ...within(name), body }),
    );
    results.push({ decision, milliseconds: performance.now() - start });
  }
  return results;
}

export default function PlaygroundPage() {
  const { name } = useEnvironment();
  const [question, setQuestion] = useState<Question>({
    state: "",
    effort: "auto",
    model: "",
    rival: "",
  });
  const deciding = useMutation({ mutationFn: () => decide(name, question) });
  const first = deciding.data?.[0];
  return (
    <Page
      title="Playground"
      lead="Try any text and see what Dyad would do. This does not count as live traffic."
    >
      <QuestionForm
        question={question}
        busy={deciding.isPending}
        onChange={setQuestion}
        onAsk={() => deciding.mutate()}
      />
      <Failure title="Dyad could not decide" error={deciding.error} />
      {deciding.isIdle && (
        <Empty icon={FlaskConical} title="The answer appears here">
          You will see how likely each action is and which examples are most alike, and can correct
          the answer with one click.
        </Empty>
      )}
      {deciding.isPending && <Loading />}
      {first && (
        <SimpleGrid cols={{ base: 1, md: 2 }} spacing="lg">
          {deciding.data?.map(({ decision, milliseconds }) => (
            <Panel key={decision.id} title={`${modelName(decision.adapter)} answers`}>
              <Answer decision={decision} milliseconds={milliseconds} />
            </Panel>
          ))}
          <Neighbours decision={first.decision.id} />
        </SimpleGrid>
      )}
      <SnippetPanel
        body={requestFor({ ...question, state: question.state || "Your text" }, question.model)}
      />
    </Page>
  );
}
