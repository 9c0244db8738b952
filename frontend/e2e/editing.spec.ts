import {
  button,
  confirm,
  describeAction,
  expect,
  goTo,
  signedIn as test,
} from "./support/fixtures";
import { TEAMS } from "./support/tickets";

test.describe(() => {
  test.use({ refusals: [412] });

  test("two editors do not overwrite each other", async ({ page, context, api }) => {
    await api.define("shared", { actions: TEAMS });
    const colleague = await context.newPage();
    for (const editor of [page, colleague]) await editor.goto("/environments/shared/actions");
    // Chromium draws a tab in the background slowly.
    await page.bringToFront();
    await describeAction(page, "amber", "Invoices");
    await describeAction(page, "cedar", "Parcels");
    await colleague.bringToFront();
    await describeAction(colleague, "birch", "Crashes");
    await describeAction(colleague, "cedar", "Deliveries");
    await button(colleague, "Save changes").click();
    await expect(colleague.getByText("Saved as version 2.")).toBeVisible();

    await page.bringToFront();
    await button(page, "Save changes").click();
    await expect(page.getByRole("dialog", { name: "Someone else saved first" })).toContainText(
      "Crashes",
    );
    await expect(button(page, "Save mine on top")).toBeDisabled();
    await page.getByLabel("Mine: Parcels").check();
    await button(page, "Save mine on top").click();
    await expect(page.getByText("Saved as version 3.")).toBeVisible();
    const { actions } = await api.read("shared");
    expect(actions.map(({ description }) => description)).toEqual([
      "Invoices",
      "Crashes",
      "Parcels",
    ]);
  });

  test("a template makes an environment, but not over one that exists", async ({ page, api }) => {
    await api.define("support", { actions: TEAMS });
    await page.goto("/new?from=template");
    await button(page, "Create environment").click();
    await expect(page.getByRole("alert")).toContainText(
      "There is already an environment named support.",
    );
    await page.getByLabel("Name of the environment").fill("help desk");
    await button(page, "Create environment").click();
    await goTo(page, "Actions");
    await expect(button(page, "shipping")).toBeVisible();
    await expect(page).toHaveURL("/environments/help-desk/actions");
    expect((await api.read("support")).version).toBe(1);
  });
});

test("a merge hands over labels, shows in the diff, and is undone by a restore", async ({
  page,
  api,
}) => {
  await api.define("history", { actions: TEAMS });
  await api.addExamples("history", [{ state: "It crashes.", action: "birch" }]);
  const original = await api.read("history");
  await page.goto("/environments/history/actions");
  await page.getByLabel("Select amber").check();
  await page.getByLabel("Select birch").check();
  await button(page, "Merge").click();
  await button(page, "Merge actions").click();
  await button(page, "Save changes").click();
  await expect(page.getByText("Saved as version 2.")).toBeVisible();
  expect(await api.examples("history")).toMatchObject([{ action: "amber" }]);

  await goTo(page, "Versions");
  await expect(page.getByRole("region", { name: "Version 2" })).toContainText(/Removed\s*birch/);
  await page.getByRole("button", { name: "Version 1" }).click();
  await confirm(page, "Restore");
  expect(await api.read("history")).toMatchObject({ version: 3, actions: original.actions });
  expect(await api.examples("history")).toMatchObject([{ action: "birch" }]);
});

test("settings are typed in people's units, and leaving asks first", async ({ page, api }) => {
  await api.define("settings", { actions: TEAMS, reward_range: [-1, 5] });
  await page.goto("/environments/settings/settings");
  await page.getByLabel("Target accuracy").pressSequentially("97.5");
  await page.getByLabel("Train on a schedule").pressSequentially("0.5");
  await page.getByRole("link", { name: "API keys" }).click();
  await button(page, "Stay").click();
  await button(page, "Save changes").click();
  await expect(page.getByText("Saved as version 2.")).toBeVisible();
  expect(await api.read("settings")).toMatchObject({
    target_precision: 0.975,
    retrain: { every_seconds: 1800 },
    reward_range: [-1, 5],
  });
});

test("4,000 actions are scrolled, searched and edited in bulk", async ({ page, api }) => {
  const actions = Array.from({ length: 4000 }, (_, at) => ({ name: `tool ${at}` }));
  await api.define("many", { actions });
  await page.goto("/environments/many/actions");
  const list = page.getByRole("rowgroup");
  await expect(button(page, "tool 0").last()).toBeVisible();

  await list.evaluate((scroller) => scroller.scrollTo(0, scroller.scrollHeight));
  await expect(list.getByRole("button", { name: "tool 3999" })).toBeVisible();
  // A count of the rows drawn shows smoothness without depending on the machine's speed.
  expect(await list.getByRole("row").count()).toBeLessThan(40);

  await page.getByLabel("Search actions").fill("tool 399");
  await expect(page.getByText("14 of 4,000 actions")).toBeVisible();
  await page.getByLabel("Select all").check();
  await button(page, "Remove").click();
  await page.getByLabel("Search actions").clear();
  await expect(page.getByText("3,986 actions", { exact: true })).toBeVisible();

  await page.getByLabel("Select all").check();
  await button(page, "Replace text").click();
  await expect(page.getByLabel("Find")).toBeFocused();
  await page.getByLabel("In", { exact: true }).selectOption("Names");
  await page.getByLabel("Find").fill("tool 200");
  await page.getByLabel("Replace with").fill("gadget $&");
  await button(page, "Replace in 11 actions").click();
  await button(page, "Save changes").click();
  await expect(page.getByText("Saved as version 2.")).toBeVisible();
  const saved = (await api.read("many")).actions.map(({ name }) => name);
  expect(saved).toHaveLength(3986);
  expect(saved).toContain("gadget $&7");
});
