import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { answer, api, within, type Schemas } from "../api/client";
import { streamDecision } from "../api/stream";
import { useEnvironment } from "../environments/current";
import type { Question } from "./QuestionForm";

export function requestFor({ state, effort, withArguments }: Question, adapter: string) {
  return {
    state,
    ...(effort !== "auto" && { effort }),
    ...(withArguments && { arguments: true }),
    ...(adapter && { adapter }),
  };
}

/** One question at a time: asking again, stopping or leaving ends the server's work on the last. */
export function useDeciding() {
  const { name, think_below } = useEnvironment();
  const underWay = useRef<AbortController>(null);
  const [reasoning, setReasoning] = useState<string>();
  useEffect(() => () => underWay.current?.abort(), []);

  /** Asks one model after the other, so that neither's time includes waiting for its rival. */
  async function decide(question: Question) {
    underWay.current?.abort();
    const { signal } = (underWay.current = new AbortController());
    const mayThink = question.effort === "think" || (question.effort === "auto" && think_below);
    const results = [];
    for (const adapter of question.rival ? [question.model, question.rival] : [question.model]) {
      const body = { ...requestFor(question, adapter), source: "playground" as const, top_k: 10 };
      setReasoning(undefined);
      const start = performance.now();
      // The route may also answer with events, which its generated type cannot rule out here.
      const decision = (await (mayThink
        ? streamDecision(name, body, signal, setReasoning)
        : answer(
            api.POST("/v1/environments/{name}/decisions", { ...within(name), body, signal }),
          ))) as Schemas["Decision"];
      results.push({ decision, milliseconds: performance.now() - start });
    }
    return results;
  }

  const deciding = useMutation({ mutationFn: decide });
  const stop = () => {
    deciding.reset();
    underWay.current?.abort();
  };
  return { deciding, reasoning, stop };
}
