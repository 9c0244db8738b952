import { queryOptions } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import type { Document } from "./document";

export const documentQuery = queryOptions({
  queryKey: ["openapi"],
  queryFn: async () => (await answer(api.GET("/openapi.json"))) as unknown as Document,
  staleTime: Infinity,
});
