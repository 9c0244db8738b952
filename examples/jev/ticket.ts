// Asks three questions about a ticket, then tells Dyad the right answer to one.
// Needs Node.js 26, `npm install @typesafe-ai/sdk`, TYPESAFE_BASE_URL and TYPESAFE_API_KEY.

import { choice, noul, score, TypeSafeClient } from "@typesafe-ai/sdk";

const { TYPESAFE_BASE_URL: baseURL, TYPESAFE_API_KEY: apiKey } = process.env;
if (!baseURL || !apiKey) throw new Error("Set TYPESAFE_BASE_URL and TYPESAFE_API_KEY.");

const client = new TypeSafeClient({ baseURL, apiKey });
const { data, requestId } = await client
  .systemOne({
    state: "I was charged twice this month. Please refund one charge.",
    questions: {
      team: choice("Which team should handle this?", {
        billing: "Charges and refunds",
        shipping: "Parcels and delivery",
      }),
      urgency: score("How urgent is it?", ["Low", "Medium", "High"]),
      refund: noul("Does the customer ask for money back?"),
    },
  })
  .withResponse();

console.log("team:", data.answers.team.choice);
console.log("urgency:", data.answers.urgency.score);
console.log("refund:", data.answers.refund.noul);

// The SDK has no call for feedback.
const reply = await fetch(`${client.baseURL}/v1/feedback`, {
  method: "POST",
  headers: { Authorization: `Bearer ${apiKey}`, "Content-Type": "application/json" },
  body: JSON.stringify({ request_id: requestId, question: "team", correct_action: "billing" }),
});
if (!reply.ok) throw new Error(await reply.text());
console.log("environment:", ((await reply.json()) as { environment: string }).environment);
