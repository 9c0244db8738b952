import { readFile } from "node:fs/promises";
import { button, expect, signedIn as test } from "./support/fixtures";
import { NEW_TICKETS, TEAMS } from "./support/tickets";

test("the review queue is worked from the keyboard", async ({ page, api }) => {
  await api.define("review", { actions: TEAMS });
  await api.decide("review", NEW_TICKETS);
  await page.goto("/environments/review/review");
  const stateAt = async (position: number) => {
    await expect(page.getByText(`${position} of 4`)).toBeVisible();
    return page.getByRole("blockquote").innerText();
  };

  const first = await stateAt(1);
  const secondChoice = /amber|birch|cedar/.exec(
    await page.locator("[aria-keyshortcuts='2']").innerText(),
  )?.[0];
  await page.keyboard.press("2");
  await stateAt(2);
  await page.keyboard.press("ArrowRight");
  const third = await stateAt(3);
  await page.keyboard.press("/");
  await page.keyboard.type("ced");
  await expect(page.getByRole("option", { name: "cedar" })).toHaveAttribute(
    "data-combobox-selected",
  );
  await page.keyboard.press("Enter");
  const fourth = await stateAt(4);
  await page.keyboard.press("n");

  await expect(page.getByText("You labelled 3 decisions.")).toBeVisible();
  const labels = (await api.examples("review")).map(({ state, action }) => [state, action]);
  expect(Object.fromEntries(labels)).toEqual({
    [first]: secondChoice,
    [third]: "cedar",
    [fourth]: null,
  });
});

test("the log is filtered, corrected and exported", async ({ page, api }) => {
  await api.define("log", { actions: TEAMS });
  await api.decide("log", NEW_TICKETS);
  await page.goto("/environments/log/decisions");
  const rows = page.locator("main tbody tr");
  await expect(rows).toHaveCount(4);

  await page.getByLabel("Search the text").fill("vouchers");
  await expect(rows).toHaveCount(1);
  await button(page, "Do you sell gift vouchers?").click();
  await button(page, "None fits").click();
  await expect(page.getByText("Saved: no action fits.")).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(rows).toContainText("Wrong");

  const download = page.waitForEvent("download");
  await button(page, "Export").click();
  await page.getByRole("menuitem", { name: "CSV" }).click();
  const exported = await readFile(await (await download).path(), "utf8");
  expect(NEW_TICKETS.filter((state) => exported.includes(state))).toEqual([
    "Do you sell gift vouchers?",
  ]);

  await button(page, "Clear all").click();
  await button(page, "Filters").click();
  await page.getByLabel("Feedback").selectOption("None yet");
  await expect(rows).toHaveCount(3);
});
