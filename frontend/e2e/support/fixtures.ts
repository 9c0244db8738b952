import {
  test as base,
  expect,
  type APIRequestContext,
  type Locator,
  type Page,
} from "@playwright/test";
import { FROM_DASHBOARD, type Schemas } from "../../src/api/client";
import { connect, type Api } from "./api";
import { startServer, type Server } from "./server";

export { expect };

interface TestFixtures {
  /** The statuses of the refusals that a test provokes, which Chromium logs as errors. */
  refusals: number[];
  quietConsole: undefined;
}

export const test = base.extend<TestFixtures, { server: Server; api: Api }>({
  server: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads the pattern for dependencies.
    async ({}, use) => {
      const server = await startServer();
      await use(server);
      await server.stop();
    },
    { scope: "worker", timeout: 300_000 },
  ],
  api: [({ server }, use) => use(connect(server)), { scope: "worker" }],
  baseURL: ({ server }, use) => use(server.url),

  // A breach of the content security policy is a console error too.
  refusals: [[], { option: true }],
  quietConsole: [
    async ({ context, refusals }, use) => {
      const errors: string[] = [];
      context.on("weberror", (error) => errors.push(error.error().message));
      context.on("console", (message) => {
        const provoked = refusals.some((status) => message.text().includes(`status of ${status}`));
        if (message.type() === "error" && !provoked) errors.push(message.text());
      });
      await use(undefined);
      expect(errors).toEqual([]);
    },
    { auto: true },
  ],
});

export async function signIn(browser: APIRequestContext, data: Schemas["SignIn"]) {
  await browser.post("/v1/session", { headers: FROM_DASHBOARD, data, failOnStatusCode: true });
}

/** The same, with a browser that is signed in. */
export const signedIn = test.extend({
  context: async ({ context, server }, use) => {
    await signIn(context.request, { api_key: server.apiKey });
    await use(context);
  },
});

export function button(page: Page | Locator, name: string) {
  return page.getByRole("button", { name, exact: true });
}

export async function goTo(page: Page, title: string) {
  await page.getByRole("navigation").getByRole("link", { name: title, exact: true }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(title);
}

/** Presses a button that asks first, and agrees. */
export async function confirm(page: Page, name: string) {
  await button(page, name).click();
  await page.getByRole("dialog").getByRole("button", { name, exact: true }).click();
  await expect(page.getByRole("dialog")).toBeHidden();
}

/** Reads the secret that a dialog shows once, and closes it. */
export async function takeSecret(page: Page) {
  const secret = await page.getByRole("dialog").locator("pre").innerText();
  await button(page, "Done").click();
  return secret;
}

export async function chooseInAccountMenu(page: Page, name: string) {
  await page.getByRole("banner").first().getByRole("button").last().click();
  await page.getByRole("menuitem", { name }).click();
}

export async function describeAction(page: Page, action: string, description: string) {
  await page.getByRole("table").getByRole("button", { name: action, exact: true }).click();
  await expect(page.getByRole("textbox", { name: "Name" })).toBeFocused();
  await page.getByRole("textbox", { name: "Description" }).fill(description);
  await button(page, "Done").click();
}

export async function chooseFile(
  page: Page,
  kind: "examples" | "actions",
  name: string,
  text: string,
) {
  const file = { name, mimeType: "application/octet-stream", buffer: Buffer.from(text) };
  await page.getByLabel(`File of ${kind}`).setInputFiles(file);
}
