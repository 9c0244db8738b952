import { audit } from "./support/axe";
import { button, chooseFile, describeAction, expect, signedIn, test } from "./support/fixtures";
import { NEW_TICKETS, TEAMS, TICKETS, TICKETS_CSV } from "./support/tickets";

const HOME = "/environments/audited";

test.describe(() => {
  test.use({ refusals: [401] });

  test("axe finds nothing serious on the sign-in page", async ({ page }) => {
    await page.goto("/sign-in#token=mistyped");
    await expect(page.getByRole("alert")).toBeVisible();
    await audit(page, "sign-in");
  });
});

signedIn("axe finds nothing serious on any other page", async ({ page, api }) => {
  await api.define("audited", { actions: [...TEAMS, { name: "refund" }, { name: "refunds" }] });
  await api.addExamples("audited", TICKETS);
  const job = await api.train("audited");
  await api.decide("audited", NEW_TICKETS);
  await api.define("fresh", { actions: TEAMS });

  /** Each page, with a text that shows once its data has come. */
  const pages = {
    "/": "audited",
    "/new?from=template": "Choose a template",
    "/environments/fresh": "Add examples",
    [HOME]: "Commonest actions",
    [`${HOME}/actions/import`]: "Choose a file",
    [`${HOME}/examples`]: "Right answer",
    [`${HOME}/review`]: "alike",
    [`${HOME}/training`]: "Training runs",
    [`${HOME}/training/${job}`]: "Confusion matrix",
    [`${HOME}/versions`]: "Added",
    [`${HOME}/settings`]: "Target accuracy",
  };
  for (const [path, text] of Object.entries(pages)) {
    await page.goto(path);
    await expect(page.getByRole("main")).toContainText(text);
    await audit(page, path);
  }

  await page.goto("/reference");
  await page.getByLabel("Search routes").fill("/v1/feedback");
  await page.getByRole("button", { name: "/v1/feedback/batch" }).click();
  await expect(page.getByText("Fields of feedback").first()).toBeVisible();
  await audit(page, "reference");

  await page.goto(`${HOME}/playground`);
  await page.getByLabel("Text to decide on").fill("Purple elephants");
  await button(page, "Decide").click();
  await expect(page.getByText("Similar examples")).toBeVisible();
  await audit(page, "playground");

  await page.goto(`${HOME}/decisions?source=live`);
  await audit(page, "decisions");
  await button(page, "Where is my delivery?").click();
  await audit(page, "a decision");

  await page.goto(`${HOME}/examples/import`);
  await chooseFile(page, "examples", "tickets.csv", TICKETS_CSV);
  await expect(button(page, "Import examples")).toBeEnabled();
  await audit(page, "an import's preview");

  await page.goto(`${HOME}/actions`);
  await expect(page.getByRole("note")).toContainText("refund and refunds");
  await describeAction(page, "amber", "Invoices");
  await audit(page, "actions");
  await button(page, "birch").click();
  await audit(page, "an action");
});
