import type { Schemas } from "../api/client";

interface Template {
  name: string;
  title: string;
  summary: string;
  definition: Schemas["DefinitionSpec"];
}

function described(descriptions: Record<string, string>) {
  return Object.entries(descriptions).map(([name, description]) => ({ name, description }));
}

export const TEMPLATES: [Template, ...Template[]] = [
  {
    name: "support",
    title: "Route support tickets",
    summary: "Billing, technical, shipping, account or sales.",
    definition: {
      description: "Route a customer's message to the right team.",
      actions: described({
        billing: "Charges, invoices, refunds and payment methods",
        technical: "Crashes, errors and features that do not work",
        shipping: "Late, lost or damaged parcels and delivery addresses",
        account: "Passwords, signing in and personal details",
        sales: "Prices, quotes, discounts and choosing a plan",
      }),
    },
  },
  {
    name: "urgency",
    title: "Rate urgency",
    summary: "A scale from low to critical.",
    definition: {
      type: "score",
      description: "How urgent is the customer's message?",
      actions: described({
        low: "A question or a suggestion that can wait",
        normal: "Something is wrong, but there is a way around it",
        high: "The customer cannot get their work done",
        critical: "An outage, lost data or a security problem",
      }),
    },
  },
  {
    name: "cancellations",
    title: "Spot cancellations",
    summary: "One question, answered with yes or no.",
    definition: { type: "noul", description: "Is the customer asking to cancel?" },
  },
  {
    name: "tools",
    title: "Pick an assistant's tool",
    summary: "Search, calendar, mail or calculator.",
    definition: {
      description: "Choose the tool that serves the request.",
      actions: described({
        search_web: "Look up facts and news on the web",
        create_event: "Put a meeting or a reminder in the calendar",
        send_mail: "Write and send an email",
        calculate: "Work out a sum or convert units",
      }),
    },
  },
  {
    name: "agent",
    title: "Train an agent",
    summary: "Tasks of many steps, with a reward at the end.",
    definition: { type: "agent", description: "Reach the goal, one step at a time." },
  },
];
