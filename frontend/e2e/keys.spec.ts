import { answer } from "../src/api/client";
import { audit } from "./support/axe";
import { button, expect, goTo, takeSecret } from "./support/fixtures";
import { asAdmin as test } from "./support/tenant";

test("a key is made to measure, rotated and revoked", async ({ page, request, tenant }) => {
  const ask = (key: string) =>
    request.get("/v1/session", { headers: { Authorization: `Bearer ${key}` } });
  const status = async (key: string) => (await ask(key)).status();
  const rows = page.getByRole("row", { name: "Help desk" });
  const rotate = async (grace: string) => {
    await button(rows.last(), "Rotate").click();
    await page.getByLabel("The old key stops working").selectOption(grace);
    await button(page, "Rotate key").click();
    return takeSecret(page);
  };

  await page.goto("/keys");
  await button(page, "New key").click();
  await page.getByLabel("Name").fill("Help desk");
  await page.getByRole("checkbox", { name: "feedback" }).uncheck();
  await page.getByRole("checkbox", { name: "admin" }).check();
  await page.getByRole("combobox", { name: "Environment" }).fill("tickets");
  await page.getByLabel("Expires").selectOption("In 7 days");
  await audit(page, "a new key");
  await button(page, "Create key").click();
  const first = await takeSecret(page);
  await expect(rows).toContainText("Only in tickets");
  const made = (await answer(tenant.client.GET("/v1/keys"))).keys[1];
  expect(made).toMatchObject({ scopes: ["decide"], environment: "tickets" });
  expect((Date.parse(made?.expires_at ?? "") - Date.now()) / 86_400_000).toBeCloseTo(7);

  const second = await rotate("In an hour");
  await expect(rows).toHaveCount(2);
  const third = await rotate("At once");
  await expect(rows).toHaveCount(3);
  await expect(rows.filter({ hasText: "Expired" })).toContainText(second.slice(-4));
  await expect.poll(() => Promise.all([first, second, third].map(status))).toEqual([200, 401, 200]);
  await audit(page, "keys");

  await button(rows.last(), "Revoke").click();
  await button(page.getByRole("dialog"), "Revoke").click();
  await expect.poll(() => status(third)).toBe(401);
  await goTo(page, "Audit trail");
  await expect(page.getByRole("row", { name: "Revoke an API key" })).toContainText("First key");
  await audit(page, "the audit trail");
});
