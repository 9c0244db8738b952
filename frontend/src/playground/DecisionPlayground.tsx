import { Button, Group, Loader, SimpleGrid, Text } from "@mantine/core";
import { FlaskConical } from "lucide-react";
import { useState } from "react";
import { environmentUrl } from "../api/client";
import { Answer } from "../decisions/Answer";
import { Neighbours } from "../decisions/Neighbours";
import { Reasoning } from "../decisions/Writings";
import { useEnvironment } from "../environments/current";
import { Empty } from "../ui/Empty";
import { Failure } from "../ui/Failure";
import { modelName } from "../ui/format";
import { Loading } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Panel } from "../ui/Panel";
import { QuestionForm, type Question } from "./QuestionForm";
import { SnippetPanel } from "./SnippetPanel";
import { snippets } from "./snippets";
import { requestFor, useDeciding } from "./useDeciding";

export function DecisionPlayground() {
  const { name } = useEnvironment();
  const [question, setQuestion] = useState<Question>({
    state: "",
    effort: "auto",
    withArguments: false,
    model: "",
    rival: "",
  });
  const { deciding, reasoning, stop } = useDeciding();
  const { data: results, variables: asked } = deciding;
  const writes = reasoning !== undefined || asked?.effort === "think" || asked?.withArguments;
  const body = requestFor({ ...question, state: question.state || "Your text" }, question.model);
  return (
    <Page
      title="Playground"
      lead="Try any text and see what Dyad would do. This does not count as live traffic."
    >
      <QuestionForm
        question={question}
        busy={deciding.isPending && asked === question}
        onChange={setQuestion}
        onAsk={() => deciding.mutate(question)}
      />
      <Failure title="Dyad could not decide" error={deciding.error} />
      {deciding.isIdle && (
        <Empty icon={FlaskConical} title="The answer appears here">
          You will see how likely each action is and which examples are most alike, and can correct
          the answer with one click.
        </Empty>
      )}
      {deciding.isPending &&
        (writes ? <Writing reasoning={reasoning} onStop={stop} /> : <Loading />)}
      {results?.[0] && (
        <SimpleGrid cols={{ base: 1, md: 2 }} spacing="lg">
          {results.map(({ decision, milliseconds }) => (
            <Panel key={decision.id} title={`${modelName(decision.adapter)} answers`}>
              <Answer decision={decision} milliseconds={milliseconds} />
            </Panel>
          ))}
          <Neighbours decision={results[0].decision.id} />
        </SimpleGrid>
      )}
      <SnippetPanel
        lead="The same request, for whoever connects your software."
        snippets={snippets(location.origin + environmentUrl(name, "decisions"), body)}
      />
    </Page>
  );
}

function Writing({ reasoning, onStop }: { reasoning: string | undefined; onStop: () => void }) {
  const stop = (
    <Button variant="default" size="xs" onClick={onStop}>
      Stop
    </Button>
  );
  return (
    <Panel title="Dyad is deciding" tools={stop}>
      <Reasoning text={reasoning} growing />
      <Group gap="xs" role="status">
        <Loader size="xs" />
        <Text c="dimmed">The language model is writing…</Text>
      </Group>
    </Panel>
  );
}
