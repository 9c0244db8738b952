import { Select, type SelectProps } from "@mantine/core";
import { useMemo, type Ref } from "react";

interface Props extends SelectProps {
  actions: { name: string }[];
  ref?: Ref<HTMLInputElement>;
}

/** Searches any number of actions, and draws only the first matches. */
export function ActionSelect({ actions, ...select }: Props) {
  const names = useMemo(() => [...new Set(actions.map((action) => action.name))], [actions]);
  return (
    <Select
      data={names}
      searchable
      selectFirstOptionOnChange
      limit={50}
      nothingFoundMessage="No such action"
      clearButtonProps={{ "aria-label": "Clear" }}
      {...select}
    />
  );
}
