import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { answer, within, type Schemas } from "../src/api/client";
import type { Api } from "./support/api";
import { audit } from "./support/axe";
import { button, confirm, expect, goTo, signIn } from "./support/fixtures";
import { asAdmin, PASSWORD, test } from "./support/tenant";

const MARKUP = "<marquee>hall</marquee>";

/** One step, and then the reward. */
async function play({ client }: Api, name: string, body: Schemas["NewEpisode"], reward: number) {
  const { id } = await answer(
    client.POST("/v1/environments/{name}/episodes", { ...within(name), body }),
  );
  const params = { path: { id } };
  const step = { observation: "A hall.", actions: [{ name: "left" }, { name: "right" }] };
  await answer(client.POST("/v1/episodes/{id}/steps", { params, body: step }));
  await answer(client.POST("/v1/episodes/{id}/rewards", { params, body: { reward } }));
}

asAdmin("an agent is made, played by hand, and its episode deleted", async ({ page }) => {
  await page.goto("/new?from=template");
  await page.getByRole("radio", { name: "Train an agent" }).click();
  await button(page, "Create environment").click();
  await expect(page.getByRole("heading", { name: "No episodes yet" })).toBeVisible();
  await expect(page.getByRole("link", { name: /Overview|Examples|Decisions|Review/ })).toHaveCount(
    0,
  );
  await expect(page.getByText("Dyad is reading the actions")).toBeHidden();

  await goTo(page, "Settings");
  await expect(page.getByLabel(/Exploration|Target accuracy|Think below/)).toHaveCount(0);
  await page.getByLabel("What is being decided").fill("Find the way out.");
  await button(page, "Save changes").click();
  await expect(page.getByText("Saved as version 2.")).toBeVisible();

  await goTo(page, "Playground");
  await page.getByLabel("Goal").fill(`Leave the ${MARKUP}`);
  await button(page, "Start episode").click();
  await page.getByLabel("Actions to choose from").fill(`${MARKUP}\ngarden\n`);
  for (const number of [1, 2]) {
    await page.getByRole("textbox", { name: "Observation" }).fill(`${MARKUP} ${number}`);
    await button(page, "Take a step").click();
    await expect(page.getByRole("listitem", { name: `Step ${number}` })).toContainText("garden");
  }
  await page.getByLabel("Reward, from 0 to 1").fill("0.25");
  await button(page, "Reward step 2").click();
  await expect(page.getByRole("listitem", { name: "Step 2" })).toContainText("Reward 0.25");
  await audit(page, "an agent's playground");
  await page.getByLabel("Reward, from 0 to 1").fill("1");
  await button(page, "End with this reward").click();
  await expect(page.getByRole("heading", { name: "The episode has ended" })).toBeVisible();

  await goTo(page, "Episodes");
  await expect(page.getByRole("row").last()).toContainText(/Playground.*Ended.*2 steps.*1\.25/);
  await page.getByRole("link", { name: `Leave the ${MARKUP}` }).click();
  await expect(page.getByRole("listitem", { name: "Step 1" })).toContainText(`${MARKUP} 1`);
  await expect(page.locator("marquee")).toHaveCount(0);
  await audit(page, "an episode");
  await confirm(page, "Delete episode");
  await expect(page.getByRole("heading", { name: "No episodes yet" })).toBeVisible();
});

asAdmin("the sample's episodes are listed and learned from", async ({ page, tenant }) => {
  await tenant.define("maze", { type: "agent" });
  await page.goto("/environments/maze");
  await page.getByRole("tab", { name: "TypeScript" }).click();
  const code = await page.getByRole("tabpanel", { name: "TypeScript" }).locator("pre").innerText();
  const env = { ...process.env, DYAD_API_KEY: tenant.apiKey };
  await promisify(execFile)(process.execPath, ["--eval", code], { env });
  // The sample's tries may all go the same way, which would teach nothing.
  for (const reward of [0, 1]) await play(tenant, "maze", { group: "task-2" }, reward);

  await page.reload();
  await expect(page.getByRole("region", { name: "Reward" })).toContainText("10 ended episodes");
  await audit(page, "episodes");
  await button(page, "task-2").first().click();
  await expect(page.getByRole("row")).toHaveCount(3);
  await page.getByRole("textbox", { name: "Group" }).fill("task-1");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("row")).toHaveCount(9);

  await goTo(page, "Training");
  await page.getByLabel("What to compare").selectOption("grpo");
  await audit(page, "an agent's training");
  await button(page, "Start training").click();
  const learned = page.getByRole("group", { name: "Episodes learned from" });
  await expect(learned).toContainText("10 steps", { timeout: 60_000 });
  await expect(page.getByRole("group", { name: "Mean reward" })).toContainText("GRPO");
  await audit(page, "an agent's report");
  await confirm(page, "Promote");
  await expect(page.getByRole("region", { name: "Verdict" })).toContainText("In use");
});

test("a viewer or a narrow key is offered nothing that it cannot do to an agent", async ({
  page,
  tenant,
}) => {
  const email = "watcher@example.com";
  await tenant.define("maze", { type: "agent" });
  await play(tenant, "maze", { goal: "Get out." }, 1);
  await tenant.addUser(email, "viewer");
  await signIn(page.request, { email, password: PASSWORD });
  await page.goto("/environments/maze");
  await page.getByRole("link", { name: "Get out." }).click();
  await expect(page.getByRole("listitem", { name: "Step 1" })).toBeVisible();
  await expect(page.locator("a, button").filter({ hasText: /Delete|playground/i })).toHaveCount(0);
  await page.goto("/environments/maze/decisions");
  await expect(page.getByRole("heading", { name: "There is nothing here" })).toBeVisible();

  const api_key = await tenant.addKey({
    name: "Player",
    scopes: ["read", "decide"],
    environment: "maze",
  });
  await signIn(page.request, { api_key });
  await page.goto("/environments/maze/playground");
  await button(page, "Start episode").click();
  await page.getByRole("textbox", { name: "Observation" }).fill("A hall.");
  await page.getByLabel("Actions to choose from").fill("left\nright");
  await button(page, "Take a step").click();
  await expect(page.getByRole("note")).toContainText("lacks the scope feedback");
  await expect(page.getByRole("button", { name: /Reward|End/ })).toHaveCount(0);
});
