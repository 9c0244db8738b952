import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { button, expect, goTo, signedIn as test } from "./support/fixtures";

const ACTION = `<img src=x onerror="document.title='ran'">`;
const STATE = `<script>document.title = "ran"</script><marquee>hello</marquee>`;

test("HTML in a state or an action shows as text", async ({ page, api }) => {
  await api.define("markup", {
    description: STATE,
    actions: [{ name: ACTION, description: STATE }, { name: "plain" }],
  });
  await api.addExamples("markup", [{ state: `${STATE}!`, action: ACTION }]);
  await api.decide("markup", [STATE]);
  const showsAsText = async () => {
    await expect(page.getByRole("main")).toContainText(STATE);
    await expect(page.locator("img[src=x], marquee, #root script")).toHaveCount(0);
  };

  await page.goto("/environments/markup");
  await showsAsText();
  for (const title of ["Actions", "Examples", "Review", "Versions", "Decisions"]) {
    await goTo(page, title);
    await showsAsText();
  }
  await button(page, STATE).click();
  await expect(page.getByRole("region", { name: "Similar examples" })).toContainText(ACTION);
  await showsAsText();
});

test("the snippets send the text exactly as it was typed", async ({ page, api, server }) => {
  const state = 'It\'s "$(echo odd)", `really` ${HOME} \\n \\ é!\nA second line';
  await api.define("snippets", { actions: [{ name: "one" }, { name: "other" }] });
  await page.goto("/environments/snippets/playground");
  await page.getByLabel("Text to decide on").fill(state);
  await page.getByLabel("Effort").selectOption("Fast");

  const env = { ...process.env, DYAD_API_KEY: server.apiKey, no_proxy: "127.0.0.1" };
  const runners = { curl: ["sh", "-c"], TypeScript: [process.execPath, "--eval"] } as const;
  for (const [language, [program, flag]] of Object.entries(runners)) {
    await page.getByRole("tab", { name: language }).click();
    const code = await page.getByRole("tabpanel", { name: language }).locator("pre").innerText();
    await promisify(execFile)(program, [flag, code], { env });
  }
  const log = await page.request.get("/v1/environments/snippets/decisions");
  expect(await log.json()).toMatchObject({ decisions: [{ state }, { state }] });
});
