import { audit } from "./support/axe";
import { button, describeAction, expect, goTo, signedIn as test } from "./support/fixtures";
import { TEAMS, TICKETS } from "./support/tickets";

const UNIT = { properties: { unit: { enum: ["celsius", "kelvin"] } }, required: ["unit"] };

test("reasoning streams and can be stopped, and is logged with the arguments", async ({
  page,
  api,
}) => {
  const actions = ["weather", "forecast"].map((name) => ({ name, parameters: UNIT }));
  await api.define("writing", { actions });
  await page.goto("/environments/writing/playground");
  await page.getByLabel("Text to decide on").fill("Never mind");
  await page.getByLabel("Effort").selectOption("think");
  await page.getByLabel("Write the arguments").check();
  await expect(page.getByRole("tabpanel")).toContainText('"effort": "think", "arguments": true');
  await page.getByRole("tab", { name: "Python" }).click();
  await expect(page.getByRole("tabpanel")).toContainText('"arguments": True');

  // The request is held back, so that it cannot finish before it is stopped.
  await page.route("**/decisions", () => undefined, { times: 1 });
  await button(page, "Decide").click();
  await Promise.all([page.waitForEvent("requestfailed"), button(page, "Stop").click()]);
  await expect(page.getByText("The answer appears here")).toBeVisible();

  await page.getByLabel("Text to decide on").fill("How warm is it in Oslo?");
  // It streams for too short a time to be polled for.
  const streamed = page.locator("main").evaluate(
    (main) =>
      new Promise<void>((seen) => {
        const streaming = "[aria-label='Dyad is deciding'] [aria-label=Reasoning]";
        const look = () => {
          if (main.querySelector(streaming)) seen();
        };
        new MutationObserver(look).observe(main, { childList: true, subtree: true });
      }),
  );
  await Promise.all([streamed, button(page, "Decide").click()]);
  const reasoning = page.getByRole("group", { name: "Reasoning" });
  const written = page.getByRole("group", { name: "Arguments" });
  await expect(written).toContainText(/"unit": "(celsius|kelvin)"/, { timeout: 60_000 });
  const thought = await reasoning.innerText();
  await audit(page, "reasoning and arguments");

  await api.decide("writing", ["Will it rain?"]);
  await goTo(page, "Decisions");
  await button(page, "Filters").click();
  await page.getByLabel("Effort").selectOption("Think");
  await expect(page.getByRole("row")).toHaveCount(2);
  await button(page, "How warm is it in Oslo?").click();
  await expect(reasoning).toHaveText(thought, { useInnerText: true });
  await expect(written).toContainText("unit");
});

test("a move to another backbone reads as progress, and other saves keep it", async ({
  page,
  api,
}) => {
  await api.define("moved", { actions: TEAMS });
  await api.addExamples("moved", TICKETS);
  await api.train("moved");
  await page.goto("/environments/moved/settings");
  await page.getByLabel("Think below").fill("40");
  await page.getByLabel("Backbone").selectOption("world");
  await button(page, "Save changes").click();
  const moving = page.getByRole("status").filter({ hasText: "moving to the new backbone" });
  await expect(moving).toContainText("Version 1 goes on deciding");
  await audit(page, "a move to another backbone");
  await expect(moving).toBeHidden({ timeout: 60_000 });

  await goTo(page, "Actions");
  await describeAction(page, "amber", "Invoices");
  await button(page, "Save changes").click();
  await expect(page.getByText("Saved as version 3.")).toBeVisible();
  expect(await api.read("moved")).toMatchObject({ backbone: "world", think_below: 0.4 });
});
