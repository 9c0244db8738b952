import { Stack } from "@mantine/core";
import type { ReactNode } from "react";

/** A column of fields that Enter submits, without leaving the page. */
export function Form({ onSubmit, children }: { onSubmit: () => void; children: ReactNode }) {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      <Stack>{children}</Stack>
    </form>
  );
}
