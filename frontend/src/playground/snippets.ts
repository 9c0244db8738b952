/** JSON's string escapes mean the same in Python and TypeScript, so the body suits both. */
export function snippets(url: string, body: Record<string, string>) {
  const fields = Object.entries(body).map(([name, value]) => `"${name}": ${JSON.stringify(value)}`);
  const json = `{${fields.join(", ")}}`;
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
    json=${json},
)
response.raise_for_status()
print(response.json()["action"])`,

    TypeScript: `const response = await fetch(${JSON.stringify(url)}, {
  method: "POST",
  headers: {
    Authorization: \`Bearer \${process.env.DYAD_API_KEY}\`,
    "Content-Type": "application/json",
  },
  body: JSON.stringify(${json}),
});
if (!response.ok) throw new Error(await response.text());
console.log((await response.json()).action);`,
  };
}

/** Nothing is special between single quotes, except the quote itself. */
function shellWord(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
