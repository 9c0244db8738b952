import {
  button,
  chooseInAccountMenu,
  describeAction,
  expect,
  signedIn,
  test,
} from "./support/fixtures";
import { TEAMS } from "./support/tickets";

test.use({ refusals: [401] });

test("a key signs in where a bad link does not, and signing out ends it", async ({
  page,
  server,
}) => {
  await page.goto("/sign-in#token=mistyped");
  await expect(page.getByRole("alert")).toContainText("This link does not work");
  await button(page, "Use a link or an API key").click();
  await page.getByLabel("Sign-in link or API key").fill(server.apiKey);
  await button(page, "Sign in").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Environments");

  await chooseInAccountMenu(page, "Sign out");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Sign in to Dyad");
});

signedIn("edits outlive the end of a session", async ({ page, context, server, api }) => {
  await api.define("interrupted", { actions: TEAMS });
  await page.goto("/environments/interrupted/actions");
  await describeAction(page, "amber", "Invoices");
  await context.clearCookies();
  await button(page, "Save changes").click();

  await button(page, "Use a link or an API key").click();
  await page.getByLabel("Sign-in link or API key").fill(server.apiKey);
  await button(page, "Sign in").click();
  await button(page, "Save changes").click();
  await expect(page.getByText("Saved as version 2.")).toBeVisible();
  expect((await api.read("interrupted")).actions[0]?.description).toBe("Invoices");
});

signedIn("Escape over an ended session leaves a drawer open", async ({ page, context, api }) => {
  await api.define("escaped", { actions: TEAMS });
  await page.goto("/environments/escaped/actions");
  await page.getByRole("table").getByRole("button", { name: "amber", exact: true }).click();
  const description = page.getByRole("textbox", { name: "Description" });
  await description.fill("Half typed");
  await context.clearCookies();
  // As when the user comes back to the tab.
  await page.evaluate(() => window.dispatchEvent(new Event("visibilitychange")));

  await expect(page.getByRole("dialog", { name: "Your session has ended" })).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(description).toHaveValue("Half typed");
});
