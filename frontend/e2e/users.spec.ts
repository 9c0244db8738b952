import type { Page } from "@playwright/test";
import { FROM_DASHBOARD } from "../src/api/client";
import { audit } from "./support/axe";
import { button, chooseInAccountMenu, expect, goTo, takeSecret } from "./support/fixtures";
import { asAdmin, createTenant, PASSWORD, test } from "./support/tenant";

test.use({ refusals: [401, 409, 422, 429] });

async function typeSignIn(page: Page, email: string, password: string) {
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill(password);
  await button(page, "Sign in").click();
}

async function typeNewPassword(page: Page, password: string) {
  await page.getByLabel("New password").fill(password);
  await expect(button(page, "Save password")).toBeDisabled();
  await page.getByLabel("Repeat it").fill(password);
  await button(page, "Save password").click();
}

asAdmin("an invited user chooses a password, changes it and signs in with it", async ({ page }) => {
  const email = "editor@example.com";
  await page.goto("/users");
  await button(page, "New user").click();
  await page.getByLabel("Email").fill(email);
  await page.getByRole("radio", { name: "Editor" }).check();
  await button(page, "Add user").click();
  const link = await takeSecret(page);
  await expect(page.getByRole("row", { name: email })).toContainText("No password yet");

  await page.goto(link);
  await expect(page.getByRole("dialog")).toContainText("Choose a password");
  await audit(page, "choosing a password");
  await typeNewPassword(page, PASSWORD);
  await expect(page.getByRole("dialog")).toBeHidden();
  await expect(page.getByRole("banner")).toContainText(`Editor${email}`);
  await expect(page.getByRole("link", { name: /Usage|Users|API keys|Audit/ })).toHaveText([
    "Usage",
  ]);

  await chooseInAccountMenu(page, "Change password");
  await page.getByLabel("Current password").fill("mistyped");
  await typeNewPassword(page, `${PASSWORD} more`);
  await expect(page.getByText("This is not your current password.")).toBeVisible();
  await page.getByLabel("Current password").fill(PASSWORD);
  await button(page, "Save password").click();

  await chooseInAccountMenu(page, "Sign out");
  await typeSignIn(page, email, PASSWORD);
  await expect(page.getByRole("alert")).toContainText("The address or the password is wrong.");
  await typeSignIn(page, email, `${PASSWORD} more`);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Environments");
});

test("a user of two tenants chooses one, and is told when to stop guessing", async ({
  page,
  server,
  tenant,
}) => {
  const email = "shared@example.com";
  const other = await createTenant(server, "Sales");
  await Promise.all([tenant.addUser(email, "viewer"), other.addUser(email, "owner")]);
  await page.goto("/");
  await typeSignIn(page, email, PASSWORD);
  await expect(page.getByRole("alert")).toContainText(other.id);
  await page.getByLabel("Tenant id").fill(other.id);
  await button(page, "Sign in").click();
  await page.getByRole("banner").getByRole("button", { name: email }).click();
  await expect(page.getByRole("menu")).toContainText("Owner of Sales");
  await page.getByRole("menuitem", { name: "Sign out" }).click();

  const guess = { email: "guessed@example.com", password: "mistyped" };
  const params = { header: FROM_DASHBOARD };
  const tries = Array.from({ length: 10 }, () =>
    tenant.client.POST("/v1/session", { params, body: guess }),
  );
  await Promise.all(tries);
  await typeSignIn(page, guess.email, guess.password);
  await expect(page.getByRole("alert")).toContainText(/Try again in \d+ s/);
  await expect(page.getByText("Cannot wait?")).toBeVisible();
});

asAdmin("users are managed and audited, and markup stays text", async ({ page, tenant }) => {
  const email = "<marquee>viewer</marquee>@example.com";
  const keyName = "<img src=x onerror=alert(1)>";
  const markup = page.locator("marquee, img[src=x]");
  // More than a page of the trail.
  await Promise.all(
    Array.from({ length: 50 }, () =>
      tenant.client.GET("/v1/environments/{name}/export", {
        params: { path: { name: "missing" } },
      }),
    ),
  );
  await tenant.addUser(email, "viewer");
  await tenant.addKey({ name: keyName });

  await page.goto("/users");
  const row = page.getByRole("row", { name: email });
  await button(row, "Change role").click();
  await page.getByRole("radio", { name: "Owner" }).check();
  await button(page.getByRole("dialog"), "Change role").click();
  await expect(row.getByRole("cell").nth(1)).toHaveText("Owner");
  await audit(page, "users");
  await button(row, "New link").click();
  await button(page, "Make link").click();
  await expect(page.getByRole("dialog")).toContainText(`Send this link to ${email}`);
  await expect(markup).toHaveCount(0);
  await page.goto(await takeSecret(page));
  await button(page.getByRole("dialog"), "Close").click();

  await goTo(page, "Audit trail");
  await expect(page.getByRole("row", { name: "Change a user's role" })).toContainText(
    `${email} (owner)`,
  );
  await expect(page.getByRole("row", { name: "Create an API key" })).toContainText(keyName);
  await expect(page.getByRole("row", { name: "Export" }).first()).toContainText("Refused (404)");
  await expect(markup).toHaveCount(0);
  const oldest = page.getByRole("row", { name: "Create a tenant" });
  await expect(oldest).toBeHidden();
  await button(page, "Show more").click();
  await expect(oldest).toContainText("Operator");

  await goTo(page, "Users");
  await button(row, "Remove").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await expect(page.getByText("Your session has ended")).toBeVisible();
});
