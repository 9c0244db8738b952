import { button, chooseFile, confirm, expect, goTo, test } from "./support/fixtures";
import { TICKETS, TICKETS_CSV } from "./support/tickets";

// The dashboard checks that the new name is free.
test.use({ refusals: [404] });

test("from a spreadsheet to a promoted router, and back", async ({ page, server, api }) => {
  const servedAdapter = async () => (await api.read("tickets")).adapter ?? null;

  await test.step("sign in by the printed link", async () => {
    await page.goto(server.link);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Environments");
    expect(page.url()).not.toContain("token");
    expect(await page.evaluate(() => document.cookie)).toBe("");
  });

  await test.step("import a CSV file", async () => {
    await page.getByRole("link", { name: "New environment" }).click();
    await chooseFile(page, "examples", "Tickets.csv", TICKETS_CSV);
    await expect(page.getByRole("heading", { name: `Read ${TICKETS.length} rows` })).toBeVisible();
    await button(page, "Create environment").click();
    await expect(page.getByText(`Dyad has ${TICKETS.length} examples.`)).toBeVisible();
  });

  await test.step("try it, and correct the answer", async () => {
    await goTo(page, "Playground");
    await page.getByLabel("Text to decide on").fill("My order is stuck at the depot.");
    await button(page, "Decide").click();
    await expect(
      page.getByRole("list", { name: "Probabilities" }).getByRole("listitem"),
    ).toHaveCount(3);
    await expect(page.getByRole("region", { name: "Similar examples" })).toContainText("cedar");
    await button(page, "Mark right: cedar").click();
    await expect(page.getByText("Saved: cedar is right.")).toBeVisible();
  });

  await test.step("train", async () => {
    await goTo(page, "Training");
    await expect(page.getByText(`learn from ${TICKETS.length + 1} examples`)).toBeVisible();
    await page.getByLabel("Promote it if it proves better").uncheck();
    await page.getByLabel("Train the language model too").uncheck();
    await button(page, "Start training").click();
    await expect(page.getByRole("region", { name: "Verdict" })).toContainText(
      "This model is better",
      { timeout: 60_000 },
    );
    await expect(
      page
        .getByRole("region", { name: "Confusion matrix" })
        .getByRole("row", { name: /^amber 24/ }),
    ).toBeVisible();
    expect(await servedAdapter()).toBeNull();
  });

  await test.step("start a canary, and stop it", async () => {
    await confirm(page, "Start a canary");
    await goTo(page, "Training");
    await expect(page.getByRole("region", { name: "Canaries" })).toContainText("Running");
    await confirm(page, "Stop the canary");
    await expect(page.getByRole("region", { name: "Canaries" })).toContainText("Stopped");
  });

  await test.step("promote, and compare with the untrained model", async () => {
    await page.getByRole("link", { name: /^Model / }).click();
    await confirm(page, "Promote");
    expect(await servedAdapter()).not.toBeNull();
    await goTo(page, "Playground");
    await page.getByLabel("Text to decide on").fill("You charged my card twice.");
    await page.getByLabel("Compare with").selectOption("Untrained model");
    await button(page, "Decide").click();
    const trained = page.getByRole("region", { name: /^Model \w+ answers/ });
    await expect(trained.getByRole("listitem").first()).toContainText("amber");
    await expect(page.getByRole("region", { name: "Untrained model answers" })).toBeVisible();
  });

  await test.step("roll back", async () => {
    await goTo(page, "Training");
    await confirm(page, "Roll back");
    await expect(page.getByRole("region", { name: "In use" })).toContainText("Untrained model");
    expect(await servedAdapter()).toBeNull();
  });
});
