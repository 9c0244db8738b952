import { MultiSelect, Select, SimpleGrid } from "@mantine/core";
import type { Kind, Mapping, Preview, Reading } from "./requests";

interface Props {
  kind: Kind;
  preview: Preview;
  reading: Reading;
  onChange: (reading: Reading) => void;
}

export function ColumnMapping({ kind, preview, reading, onChange }: Props) {
  const guessed = Object.entries(preview.mapping).filter(([, column]) => column?.length);
  const current: Reading = { ...Object.fromEntries(guessed), ...reading };
  const common = { data: [...new Set(preview.columns)] };

  const one = (
    field: Exclude<keyof Mapping, "state" | "examples">,
    label: string,
    optional = false,
  ) => (
    <Select
      {...common}
      label={label}
      placeholder={optional ? "None" : "Choose a column"}
      allowDeselect={optional}
      clearable={optional}
      clearButtonProps={{ "aria-label": "Clear" }}
      value={current[field] || null}
      onChange={(column) => onChange({ ...current, [field]: column ?? "" })}
    />
  );
  const several = (field: "state" | "examples", label: string) => (
    <MultiSelect
      {...common}
      label={label}
      placeholder={current[field]?.length ? undefined : "Choose columns"}
      value={current[field] ?? []}
      onChange={(columns) => onChange({ ...current, [field]: columns })}
    />
  );

  return (
    <SimpleGrid cols={{ base: 1, xs: 2 }}>
      {kind === "examples" ? (
        <>
          {several("state", "Columns with the text")}
          {one("action", "Column with the right answer")}
        </>
      ) : (
        <>
          {one("name", "Column with the name")}
          {one("description", "Column with the description", true)}
          {several("examples", "Columns with examples")}
          {one("parameters", "Column with a tool's parameters", true)}
        </>
      )}
    </SimpleGrid>
  );
}
