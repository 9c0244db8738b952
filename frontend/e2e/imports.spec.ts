import { button, chooseFile, expect, signedIn as test } from "./support/fixtures";
import { TEAMS } from "./support/tickets";

test("columns are mapped by hand, and new and empty answers are asked about", async ({
  page,
  api,
}) => {
  await api.define("mapped", { actions: TEAMS });
  await page.goto("/environments/mapped/examples/import");
  await chooseFile(
    page,
    "examples",
    "old.csv",
    "Text;Label;Sent to\nA refund, please;x;amber\nA quote;x;dahlia\nHm;x;\n",
  );
  await page.getByRole("combobox", { name: "Column with the right answer" }).click();
  await page.getByRole("option", { name: "Sent to" }).click();
  await page.getByLabel("Add 1 new action").check();
  await expect(page.getByLabel("Leave them out")).toBeChecked();
  await button(page, "Import examples").click();

  await expect(page.getByText("Imported 2 examples. Left out 1 row.")).toBeVisible();
  const examples = (await api.examples("mapped")).map(({ state, action }) => [state, action]);
  expect(Object.fromEntries(examples)).toEqual({
    "A refund, please": "amber",
    "A quote": "dahlia",
  });
});

test("an MCP tool list becomes an environment", async ({ page, api }) => {
  const inputSchema = { type: "object", properties: { city: { type: "string" } } };
  const tools = [
    { name: "get_weather", description: "The forecast", inputSchema },
    { name: "get_time", description: "The local time", inputSchema },
  ];
  await page.goto("/new?from=actions");
  await chooseFile(page, "actions", "assistant.json", JSON.stringify({ tools }));
  await expect(page.getByRole("heading", { name: "Read 2 rows" })).toBeVisible();
  await button(page, "Create environment").click();
  await expect(page).toHaveURL("/environments/assistant");
  expect((await api.read("assistant")).actions[0]).toMatchObject({
    name: "get_weather",
    parameters: inputSchema,
  });
});

test("a file with a fault names its row, and cannot be imported", async ({ page }) => {
  await page.goto("/new");
  await chooseFile(page, "examples", "faulty.csv", "text,label\nA refund,amber\n,birch\n");
  await expect(page.getByRole("alert")).toContainText(/row 3/i);
  await expect(button(page, "Create environment")).toBeDisabled();
});

test.describe(() => {
  test.use({ refusals: [502] });

  test("the fields stay when a preview fails", async ({ page }) => {
    await page.goto("/new");
    await chooseFile(page, "examples", "two.csv", "text,label,team\nA refund,x,amber\n");
    const answers = page.getByRole("combobox", { name: "Column with the right answer" });
    await answers.click();
    await page.route("**/imports/preview?*", (route) => route.fulfill({ status: 502 }));
    await page.getByRole("option", { name: "team" }).click();
    await expect(page.getByText("This could not be loaded")).toBeVisible();
    await expect(answers).toHaveValue("team");
    await expect(button(page, "Create environment")).toBeDisabled();

    await page.unrouteAll();
    await button(page, "Try again").click();
    await expect(page.getByRole("heading", { name: "Read 1 row" })).toBeVisible();
  });
});
