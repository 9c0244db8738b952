import { request } from "@playwright/test";
import { answer, FROM_DASHBOARD, type Schemas } from "../../src/api/client";
import { connect } from "./api";
import { signIn, test as base } from "./fixtures";
import type { Server } from "./server";

export const PASSWORD = "four quite unrelated words";

export async function createTenant({ url, operatorKey }: Server, name: string) {
  const body = { name, limits: { actions: 50 } };
  const operator = connect({ url, apiKey: operatorKey }).client;
  const { id, api_key } = await answer(operator.POST("/v1/tenants", { body }));
  const apiKey = api_key ?? "";
  const api = connect({ url, apiKey });

  /** With `PASSWORD`, chosen in another browser. */
  async function addUser(email: string, role: Schemas["Role"]) {
    const user = await answer(api.client.POST("/v1/users", { body: { email, role } }));
    const browser = await request.newContext({ baseURL: url });
    await signIn(browser, { token: user.link?.path.split("=")[1] });
    await browser.put("/v1/session/password", {
      headers: FROM_DASHBOARD,
      data: { password: PASSWORD },
      failOnStatusCode: true,
    });
    await browser.dispose();
    return user.id;
  }
  return { ...api, id, apiKey, addUser };
}

/** With a tenant of its own, whose users, keys and settings no other test sees. */
export const test = base.extend<{ tenant: Awaited<ReturnType<typeof createTenant>> }>({
  tenant: async ({ server }, use) => use(await createTenant(server, "Support")),
});

/** The same, signed in with the tenant's first key. */
export const asAdmin = test.extend({
  context: async ({ context, tenant }, use) => {
    await signIn(context.request, { api_key: tenant.apiKey });
    await use(context);
  },
});
