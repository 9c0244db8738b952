import { button, confirm, expect, signedIn as test } from "./support/fixtures";
import { TEAMS, TICKETS } from "./support/tickets";

test("a run is watched and cancelled", async ({ page, api }) => {
  // So many that the language model is still reading when the run is cancelled.
  const examples = TICKETS.flatMap(({ state, action }) =>
    Array.from({ length: 40 }, (_, order) => ({
      state: `${state} It is about order ${order}.`,
      action,
    })),
  );
  await api.define("cancelled", { actions: TEAMS });
  await api.addExamples("cancelled", examples);
  await page.goto("/environments/cancelled/training");
  await button(page, "Start training").click();
  await expect(page.getByRole("progressbar", { name: "Training" })).toBeVisible();
  await confirm(page, "Cancel training");
  await expect(page.getByRole("heading", { name: "This run was cancelled" })).toBeVisible();
  expect((await api.read("cancelled")).adapter).toBeFalsy();
});
