import {
  MutationCache,
  QueryCache,
  QueryClient,
  infiniteQueryOptions,
} from "@tanstack/react-query";
import { ApiError, hasStatus } from "./client";

export const SESSION_KEY = ["session"];

export function refreshSession() {
  return cache.invalidateQueries({ queryKey: SESSION_KEY });
}

/** The session may have ended, or the user's role have changed. */
function noticeRefusal(error: Error, key?: unknown) {
  if (hasStatus(error, 401)) cache.setQueryData(SESSION_KEY, null);
  if (hasStatus(error, 403) && key !== SESSION_KEY[0]) void refreshSession();
}

function mayPass(error: Error) {
  return error instanceof ApiError && (error.status === 0 || error.status >= 429);
}

// The server is often on the same machine, so the browser's idea of being offline is ignored.
export const cache: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError: (error, { queryKey }) => noticeRefusal(error, queryKey[0]),
  }),
  mutationCache: new MutationCache({ onError: (error) => noticeRefusal(error) }),
  defaultOptions: {
    queries: { networkMode: "always", retry: (failures, error) => failures < 1 && mayPass(error) },
    mutations: { networkMode: "always" },
  },
});

/** The key of something that belongs to an environment. */
export function keyOf(name: string, ...rest: unknown[]) {
  return ["environment", name, ...rest];
}

/** Reads again what is shown of an environment: all of it, or one part. */
export function refresh(name: string, ...part: string[]) {
  return cache.invalidateQueries({ queryKey: keyOf(name, ...part) });
}

/** A list that the API gives page by page, seen as one array. */
export function paged<Page extends { next_cursor?: string | null }, Item>(
  queryKey: unknown[],
  fetchPage: (cursor: string | undefined) => Promise<Page>,
  itemsOf: (page: Page) => Item[],
) {
  return infiniteQueryOptions({
    queryKey,
    queryFn: ({ pageParam }) => fetchPage(pageParam),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page: Page) => page.next_cursor,
    select: (data) => data.pages.flatMap(itemsOf),
  });
}
