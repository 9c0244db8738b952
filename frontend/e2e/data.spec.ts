import { answer } from "../src/api/client";
import { audit } from "./support/axe";
import { button, expect, goTo } from "./support/fixtures";
import { asAdmin as test } from "./support/tenant";
import { TEAMS } from "./support/tickets";

const WITHHELD = "The text was not stored.";

test("an owner sees the usage, and chooses what is kept", async ({ page, tenant }) => {
  const settings = async () => (await answer(tenant.client.GET("/v1/tenant"))).settings;
  await tenant.define("private", { actions: TEAMS });
  await page.goto("/usage");
  await expect(page.getByRole("listitem").filter({ hasText: "Actions" })).toContainText("3 of 50");
  await audit(page, "usage");

  await page.getByLabel("Delete decisions after").fill("30");
  await page.getByRole("switch").uncheck();
  await button(page, "Save and delete").click();
  await expect(page.getByRole("dialog")).toContainText("Those that are older go at once");
  expect(await settings()).toEqual({ retention_days: null, store_text: true });
  await button(page.getByRole("dialog"), "Save and delete").click();
  await expect.poll(settings).toEqual({ retention_days: 30, store_text: false });

  await tenant.decide("private", ["Where is my delivery?"]);
  await page.goto("/environments/private/decisions");
  await button(page, WITHHELD).click();
  await expect(page.getByRole("blockquote")).toHaveText(WITHHELD);
  await expect(page.getByText("it did not store this text")).toBeVisible();
});

test("a decision is deleted, and then its environment", async ({ page, tenant }) => {
  await tenant.define("doomed", { actions: TEAMS });
  await tenant.decide("doomed", ["Forget me", "Keep me"]);
  await page.goto("/environments/doomed/decisions");
  await button(page, "Forget me").click();
  const question = page.getByRole("dialog", { name: "Delete this" });
  await button(page, "Delete decision").click();
  await expect(question).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(question).toBeHidden();
  await expect(page.getByRole("blockquote")).toHaveText("Forget me");
  await button(page, "Delete decision").click();
  await button(question, "Delete decision").click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await expect(page.locator("main tbody tr")).toHaveText([/Keep me/]);

  await goTo(page, "Settings");
  await page.getByLabel("What is being decided").fill("An unsaved change");
  await button(page, "Delete environment").click();
  const agree = button(page.getByRole("dialog"), "Delete environment");
  await page.getByLabel("Type “doomed” to confirm").fill("doom");
  await expect(agree).toBeDisabled();
  await page.getByLabel("Type “doomed” to confirm").fill("doomed");
  await agree.click();
  await expect(page.getByText("Teach Dyad its first decision")).toBeVisible();
  await expect(tenant.read("doomed")).rejects.toMatchObject({ status: 404 });
});
