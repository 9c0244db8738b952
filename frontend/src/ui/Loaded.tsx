import { Skeleton, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import { Failure } from "./Failure";

interface Props<Data> {
  query: { data: Data | undefined; error: Error | null; refetch: () => unknown };
  children: (data: Data) => ReactNode;
}

/** A query's loading and failing states. What was read stays on show when a later read fails. */
export function Loaded<Data>({ query, children }: Props<Data>) {
  return (
    <>
      <Failure title="This could not be loaded" error={query.error} retry={query.refetch} />
      {query.data !== undefined ? children(query.data) : !query.error && <Loading />}
    </>
  );
}

export function Loading() {
  return (
    <Stack gap="sm" role="status" aria-label="Loading">
      <Skeleton height={20} width="35%" />
      <Skeleton height={56} />
      <Skeleton height={56} />
      <Skeleton height={56} />
    </Stack>
  );
}
