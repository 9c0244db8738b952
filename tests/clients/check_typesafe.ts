// TypeSafe's JavaScript SDK, which validates no answer itself.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  AuthenticationError,
  BadRequestError,
  box,
  choice,
  image,
  noul,
  score,
  TypeSafeClient,
  UnprocessableEntityError,
} from "@typesafe-ai/sdk";

import { apiKey, assertSumsToOne, baseURL, charged, feedback, teams, tooLong } from "./server.ts";

const client = new TypeSafeClient({ baseURL, apiKey });
const questions = { team: choice("Which team should handle this?", teams) };

async function refused(call: Promise<unknown>, kind: typeof BadRequestError, words: RegExp) {
  await assert.rejects(call, kind);
  await assert.rejects(call, { message: words });
}

await test("three types, and feedback by the request id", async () => {
  const { data, requestId } = await client
    .systemOne({
      state: { ticket: charged },
      questions: {
        ...questions,
        urgency: score(null, ["Not urgent", null, "Very urgent"]),
        refund: noul("Does the customer ask for money back?"),
      },
    })
    .withResponse();
  const { team, urgency, refund } = data.answers;
  assert.deepEqual([team.type, urgency.type, refund.type], ["choice", "score", "noul"]);
  assert.equal(team.choice, "billing");
  assert.deepEqual(Object.keys(team.probabilities), Object.keys(teams));
  assert.deepEqual(urgency.legend, { 0: "Not urgent", 1: "", 2: "Very urgent" });
  assertSumsToOne(team.probabilities);
  assertSumsToOne(urgency.probabilities);
  for (const share of [team.confidence, urgency.confidence, urgency.score / 2, refund.noul]) {
    assert(typeof share === "number" && share >= 0 && share <= 1);
  }
  assert(Number.isInteger(data.usage.input_tokens));
  assert("x_decision_id" in team);
  assert.equal(await feedback(requestId, "team", "billing"), team.x_decision_id);
});

await test("a large body goes out as zstd, with an extra field", async () => {
  let encoding;
  const watched = new TypeSafeClient({
    baseURL,
    apiKey,
    fetch: (url, init) => {
      encoding = new Headers(init?.headers).get("content-encoding");
      return fetch(url, init);
    },
  });
  const request = { state: `${charged} `.repeat(20), questions, x_effort: "fast" };
  const { answers } = await watched.systemOne(request);
  assert.equal(encoding, "zstd");
  assert.partialDeepStrictEqual(answers.team, { choice: "billing", x_effort: "fast" });
});

await test("models", async () => {
  assert((await client.models.list()).some((model) => model.name === "jev-latest"));
});

await test("errors have their classes and messages", async () => {
  const stranger = new TypeSafeClient({ baseURL, apiKey: "wrong" });
  await refused(stranger.systemOne({ state: charged, questions }), AuthenticationError, /key/);
  const invalid = { state: charged, questions, x_effort: "utmost" };
  await refused(client.systemOne(invalid), UnprocessableEntityError, /unknown variant `utmost`/);
  await refused(client.systemOne({ state: tooLong, questions }), BadRequestError, /tokens/);
});

await test("images and boxes are refused", async () => {
  const photo = { state: image(new Uint8Array([0x89, 0x50, 0x4e, 0x47])), questions };
  await refused(client.systemOne(photo), BadRequestError, /cannot take images/);
  const where = { state: charged, questions: { where: box("The invoice") } };
  await refused(client.systemOne(where), BadRequestError, /cannot take `box` questions/);
});
