import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** The gateway takes the cookie only with this header, which another site cannot send. */
export const FROM_DASHBOARD = { "X-Requested-With": "dyad" };

export const api = createClient<paths>({ headers: FROM_DASHBOARD });

export class ApiError extends Error {
  /** 0 when no answer came. */
  readonly status: number;
  readonly field: string | undefined;

  constructor(status: number, problem?: Partial<Schemas["Problem"]>) {
    super(problem?.detail ?? "Dyad did not answer. Check that it is running, and try again.");
    this.status = status;
    this.field = problem?.field ?? undefined;
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** The body of a successful answer. Anything else is thrown as an `ApiError`. */
export async function answer<Body>(
  request: Promise<{ data?: Body; error?: unknown; response: Response }>,
): Promise<Body> {
  const { data, error, response } = await request.catch(() => {
    throw new ApiError(0);
  });
  if (!response.ok) throw new ApiError(response.status, error as Schemas["Problem"] | undefined);
  return data as Body;
}

/** The parameters of a route under `/v1/environments/{name}`. */
export function within(name: string) {
  return { params: { path: { name } } };
}

/** The parameters of a route that has an `{id}`. */
export function byId(id: string) {
  return { params: { path: { id } } };
}

/** The address of an environment's route, for a link or a snippet. */
export function environmentUrl(name: string, route: string, query: object = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given).toString();
  return `/v1/environments/${name}/${route}${search && `?${search}`}`;
}
