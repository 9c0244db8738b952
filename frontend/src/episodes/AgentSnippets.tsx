import { useEnvironment } from "../environments/current";
import { SnippetPanel } from "../playground/SnippetPanel";
import { rewardRange } from "./episodes";

function snippets(name: string, [worst, best]: readonly [number, number]) {
  const base = JSON.stringify(`${location.origin}/v1/`);
  return {
    Python: `import os

import requests

def post(route, **body):
    headers = {"Authorization": f"Bearer {os.environ['DYAD_API_KEY']}"}
    response = requests.post(${base} + route, headers=headers, json=body)
    response.raise_for_status()
    return response.json()

# Training compares the tries that share a group.
for _ in range(8):
    episode = post("environments/${name}/episodes", goal="Get out.", group="task-1")
    # Repeat this with each new observation, until the task is over.
    step = post(
        f"episodes/{episode['id']}/steps",
        observation="You see two doors.",
        actions=[{"name": "red door"}, {"name": "blue door"}],
    )
    post(f"episodes/{episode['id']}/rewards", reward=${best} if step["action"] == "red door" else ${worst})`,

    TypeScript: `async function post(route: string, body: object) {
  const response = await fetch(${base} + route, {
    method: "POST",
    headers: {
      Authorization: \`Bearer \${process.env.DYAD_API_KEY}\`,
      "Content-Type": "application/json",
    },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Training compares the tries that share a group.
for (let tries = 0; tries < 8; tries++) {
  const { id } = await post("environments/${name}/episodes", { goal: "Get out.", group: "task-1" });
  // Repeat this with each new observation, until the task is over.
  const step = await post(\`episodes/\${id}/steps\`, {
    observation: "You see two doors.",
    actions: [{ name: "red door" }, { name: "blue door" }],
  });
  await post(\`episodes/\${id}/rewards\`, { reward: step.action === "red door" ? ${best} : ${worst} });
}`,
  };
}

export function AgentSnippets() {
  const environment = useEnvironment();
  return (
    <SnippetPanel
      lead="Put your task in place of the doors. This plays a group of episodes for training to learn from."
      snippets={snippets(environment.name, rewardRange(environment))}
    />
  );
}
