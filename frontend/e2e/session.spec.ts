import { button, describeAction, expect, signedIn, test } from "./support/fixtures";
import { TEAMS } from "./support/tickets";

test.use({ refusals: [401] });

test("a key signs in where a bad link does not, and signing out ends it", async ({
  page,
  server,
}) => {
  await page.goto("/sign-in#token=mistyped");
  await expect(page.getByRole("alert")).toContainText("This link does not work");
  await page.getByLabel("Sign-in link or API key").fill(server.apiKey);
  await button(page, "Sign in").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Environments");

  await page.getByRole("banner").getByRole("button").last().click();
  await page.getByRole("menuitem", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Sign in to Dyad");
});

signedIn("edits outlive the end of a session", async ({ page, context, server, api }) => {
  await api.define("interrupted", { actions: TEAMS });
  await page.goto("/environments/interrupted/actions");
  await describeAction(page, "amber", "Invoices");
  await context.clearCookies();
  await button(page, "Save changes").click();

  await page.getByLabel("Sign-in link or API key").fill(server.apiKey);
  await button(page, "Sign in").click();
  await button(page, "Save changes").click();
  await expect(page.getByText("Saved as version 2.")).toBeVisible();
  expect((await api.read("interrupted")).actions[0]?.description).toBe("Invoices");
});

signedIn("a new key works until it is revoked", async ({ page, request }) => {
  await page.goto("/keys");
  await button(page, "New key").click();
  await page.getByLabel("Name").fill("Help desk");
  await button(page, "Create key").click();
  const headers = {
    Authorization: `Bearer ${await page.getByRole("dialog").locator("pre").innerText()}`,
  };
  const status = async () => (await request.get("/v1/environments", { headers })).status();
  await button(page, "Done").click();
  expect(await status()).toBe(200);

  await page.getByRole("row", { name: "Help desk" }).getByRole("button").click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await expect.poll(status).toBe(401);
});
