/** JSON's string escapes mean the same in Python and TypeScript, so only `true` differs. */
export function snippets(url: string, body: Record<string, string | boolean>) {
  const literal = (yes: string) => {
    const fields = Object.entries(body).map(
      ([name, value]) => `"${name}": ${value === true ? yes : JSON.stringify(value)}`,
    );
    return `{${fields.join(", ")}}`;
  };
  const json = literal("true");
  const shown = [
    ...(body.effort === "think" ? ["reasoning"] : []),
    "action",
    ...(body.arguments ? ["arguments"] : []),
  ];
  return {
    curl: `curl ${shellWord(url)} \\
  -H "Authorization: Bearer $DYAD_API_KEY" \\
  -H 'Content-Type: application/json' \\
  -d ${shellWord(json)}`,

    Python: `import os

import requests

response = requests.post(
    ${JSON.stringify(url)},
    headers={"Authorization": f"Bearer {os.environ['DYAD_API_KEY']}"},
    json=${literal("True")},
)
response.raise_for_status()
decision = response.json()
${shown.map((field) => `print(decision.get("${field}"))`).join("\n")}`,

    TypeScript: `const response = await fetch(${JSON.stringify(url)}, {
  method: "POST",
  headers: {
    Authorization: \`Bearer \${process.env.DYAD_API_KEY}\`,
    "Content-Type": "application/json",
  },
  body: JSON.stringify(${json}),
});
if (!response.ok) throw new Error(await response.text());
const decision = await response.json();
${shown.map((field) => `console.log(decision.${field});`).join("\n")}`,
  };
}

/** Nothing is special between single quotes, except the quote itself. */
function shellWord(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
