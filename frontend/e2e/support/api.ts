import { expect } from "@playwright/test";
import createClient from "openapi-fetch";
import { answer, within, type Schemas } from "../../src/api/client";
import type { paths } from "../../src/api/schema";
import type { Server } from "./server";

export type Api = ReturnType<typeof connect>;

/** What a tenant's software, or a colleague, does beside the browser. */
export function connect({ url, apiKey }: Pick<Server, "url" | "apiKey">) {
  const client = createClient<paths>({
    baseUrl: url,
    headers: { Authorization: `Bearer ${apiKey}` },
  });
  const read = (name: string) => answer(client.GET("/v1/environments/{name}", within(name)));
  return {
    client,
    read,
    async addKey(body: Schemas["NewKey"]) {
      return (await answer(client.POST("/v1/keys", { body }))).api_key ?? "";
    },
    async define(name: string, body: Schemas["DefinitionSpec"]) {
      await answer(client.PUT("/v1/environments/{name}", { ...within(name), body }));
      await expect.poll(async () => (await read(name)).status, { timeout: 90_000 }).toBe("ready");
    },
    async decide(name: string, states: string[]) {
      const body = { states, effort: "fast" as const };
      await answer(
        client.POST("/v1/environments/{name}/decisions/batch", { ...within(name), body }),
      );
    },
    async addExamples(name: string, examples: Schemas["Example"][]) {
      await answer(
        client.POST("/v1/environments/{name}/examples", { ...within(name), body: { examples } }),
      );
    },
    async examples(name: string) {
      return (await answer(client.GET("/v1/environments/{name}/examples", within(name)))).examples;
    },
    async train(name: string) {
      const body = { language: false, promote: "always" as const };
      const { id } = await answer(
        client.POST("/v1/environments/{name}/jobs", { ...within(name), body }),
      );
      await expect.poll(async () => (await read(name)).adapter, { timeout: 60_000 }).toBeTruthy();
      return id;
    },
  };
}
