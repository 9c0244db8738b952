// The AI SDK's TypeSafe provider. The AI SDK checks sums and weighted means.

import assert from "node:assert/strict";
import { test } from "node:test";

import { createTypeSafeAi } from "@ai-sdk/typesafe-ai";
import { experimental_decide as decide } from "ai";

import { apiKey, assertSumsToOne, baseURL, charged, feedback, teams, tooLong } from "./server.ts";

function model(key = apiKey) {
  return createTypeSafeAi({ baseURL: `${baseURL}/v1`, apiKey: key }).decisionModel("jev-latest");
}

const questions = {
  team: { type: "choice", instructions: "Which team should handle this?", criteria: teams },
} as const;

await test("three types, and feedback by the request id", async () => {
  const { answers, response, usage } = await decide({
    model: model(),
    state: { ticket: charged },
    questions: {
      ...questions,
      urgency: { type: "score", instructions: "How urgent is it?", criteria: ["Low", "High"] },
      refund: { type: "boolean", instructions: "Does the customer ask for money back?" },
    },
  });
  assert.equal(answers.team.choice, "billing");
  assertSumsToOne(answers.team.probabilities);
  for (const share of [answers.urgency.score, answers.refund.probability]) {
    assert(share >= 0 && share <= 1);
  }
  assert(Number.isInteger(usage.inputTokens));
  const decision = await feedback(response.headers?.["x-typesafe-request-id"], "refund", true);
  const raw = { model: "dyad", answers: { refund: { x_decision_id: decision } } };
  assert.partialDeepStrictEqual(response.body, raw);
});

await test("errors have their statuses and messages", async () => {
  const name = "AI_APICallError";
  await assert.rejects(decide({ model: model("wrong"), state: charged, questions }), {
    name,
    statusCode: 401,
    message: /key/,
  });
  await assert.rejects(decide({ model: model(), state: tooLong, questions }), {
    name,
    statusCode: 400,
    message: /tokens/,
  });
});
