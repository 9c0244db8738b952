// The server under test, which `tests/sdks.rs` starts.

import assert from "node:assert/strict";

function setting(name: string): string {
  const value = process.env[name];
  assert(value, `${name} is not set`);
  return value;
}

export const baseURL = setting("TYPESAFE_BASE_URL");
export const apiKey = setting("TYPESAFE_API_KEY");

export const teams = {
  shipping: "Parcels, couriers and delivery",
  billing: "Invoices, charges and refunds",
  technical: "Crashes, errors and login",
};
export const charged = "I was charged twice on my invoice. Please refund one charge.";
export const tooLong = "My parcel is late. ".repeat(8_000);

/** Returns the id of the decision that the feedback is about. */
export async function feedback(requestId: string | undefined, question: string, label: unknown) {
  const reply = await fetch(`${baseURL}/v1/feedback`, {
    method: "POST",
    headers: { Authorization: `Bearer ${apiKey}` },
    body: JSON.stringify({ request_id: requestId, question, correct_action: label }),
  });
  const text = await reply.text();
  assert.equal(reply.status, 200, text);
  return (JSON.parse(text) as { decision_id: string }).decision_id;
}

export function assertSumsToOne(probabilities: Record<string, number> | undefined) {
  const sum = Object.values(probabilities ?? {}).reduce((a, b) => a + b, 0);
  assert(Math.abs(sum - 1) < 1e-6, `the sum is ${sum}`);
}
