import { audit } from "./support/axe";
import { button, expect, goTo, signIn } from "./support/fixtures";
import { PASSWORD, test } from "./support/tenant";
import { TEAMS } from "./support/tickets";

const BARRED = "You cannot use this page";

// No refusal is allowed for: a page that asked for too much would log a 403.
test("a viewer reads, and is offered no change", async ({ page, tenant }) => {
  const email = "viewer@example.com";
  await tenant.define("shown", { actions: TEAMS.slice(1) });
  await tenant.define("shown", { actions: TEAMS });
  await tenant.decide("shown", ["Where is my delivery?"]);
  await tenant.addUser(email, "viewer");
  await signIn(page.request, { email, password: PASSWORD });
  const main = page.getByRole("main");
  const changes =
    /New env|Import|Add action|Restore|Start training|Mark right|None fits|Delete|Save|Done|Remove|playground/;
  const offersNoChange = async (loaded: string) => {
    await expect(page.getByText(loaded).first()).toBeVisible();
    await expect(page.locator("a, button").filter({ hasText: changes })).toHaveCount(0);
  };

  await page.goto("/");
  await offersNoChange("3 actions");
  await page.getByRole("link", { name: "shown" }).click();
  await offersNoChange("Add examples");
  await expect(page.getByRole("link", { name: /Playground|Review|Users|keys|Audit/ })).toHaveCount(
    0,
  );
  for (const title of ["Examples", "Training", "Settings", "Actions"]) {
    await goTo(page, title);
    await offersNoChange("As a viewer, you cannot edit");
  }
  await button(page, "amber").click();
  await expect(page.getByLabel("Description")).toBeDisabled();
  await offersNoChange("When is this the right choice?");
  await audit(page, "a viewer's action");
  await button(page, "Close").click();
  await goTo(page, "Versions");
  await page.getByRole("button", { name: "Version 1" }).click();
  await offersNoChange("cedar");
  await goTo(page, "Decisions");
  await button(page, "Where is my delivery?").click();
  await offersNoChange("As a viewer, you cannot label decisions.");
  await button(page, "Close").click();
  await goTo(page, "Usage");
  await expect(page.getByLabel("Delete decisions after")).toBeDisabled();

  await page.goto("/environments/shown/playground");
  await expect(main).toContainText(BARRED);
});

test("a key is kept to its scopes and its environment", async ({ page, tenant }) => {
  const main = page.getByRole("main");
  const signInWith = async (key: Parameters<typeof tenant.addKey>[0]) =>
    signIn(page.request, { api_key: await tenant.addKey(key) });
  await signInWith({ name: "Blind", scopes: ["decide"] });
  await page.goto("/");
  await expect(main).toContainText("lacks the scope read");

  await signInWith({ name: "Narrow", environment: "own" });
  await page.goto("/environments/other/actions");
  await expect(main).toContainText("is only for the environment own");
  await expect(page.getByRole("navigation").getByRole("link")).toHaveText([
    "Environments",
    "API reference",
  ]);
});
