import { Anchor, NativeSelect, NumberInput, SimpleGrid } from "@mantine/core";
import { useState } from "react";
import { Choice } from "../ui/Choice";
import type { Preview, Reading } from "./requests";

const ENCODINGS: Record<string, string> = {
  "": "Work it out",
  "utf-8": "Unicode (UTF-8)",
  "windows-1252": "Western European",
  "windows-1250": "Central European",
  "windows-1251": "Cyrillic",
  "windows-1253": "Greek",
  "windows-1254": "Turkish",
  shift_jis: "Japanese",
  gb18030: "Simplified Chinese",
  big5: "Traditional Chinese",
  "euc-kr": "Korean",
};

interface Props {
  preview: Preview;
  reading: Reading;
  onChange: (reading: Reading) => void;
}

/** A change here changes what the columns are, so each one drops the column mapping. */
export function LayoutFields({ preview, reading, onChange }: Props) {
  const [asked, setAsked] = useState(false);
  const { sheet, header_row, encoding } = reading;
  const { sheets, problem, format } = preview;
  // With several tables in a workbook, the sheet on show is only the first.
  const shownSheet = problem?.field === "sheet" ? null : preview.sheet;
  const suspect =
    problem &&
    (format === null || ["state", "action", "name", "header_row"].includes(problem.field ?? ""));
  if (format && preview.header_row === null && !encoding) return null;
  const changed = (sheet ?? header_row ?? encoding) !== undefined;
  if (!asked && !changed && !suspect && sheets.length < 2) {
    return (
      <Anchor component="button" size="sm" mr="auto" onClick={() => setAsked(true)}>
        Wrong headings or garbled letters?
      </Anchor>
    );
  }
  return (
    <SimpleGrid cols={{ base: 1, xs: 2 }}>
      {sheets.length > 0 ? (
        <NativeSelect
          label="Sheet"
          data={[{ value: "", label: "Choose a sheet", disabled: true }, ...sheets]}
          value={sheet ?? shownSheet ?? ""}
          onChange={(event) => onChange({ sheet: event.currentTarget.value })}
        />
      ) : (
        <Choice
          label="Character set"
          options={ENCODINGS}
          value={encoding ?? ""}
          onChange={(chosen) => onChange({ header_row, encoding: chosen || undefined })}
        />
      )}
      <NumberInput
        label="Row with the headings (0 for none)"
        placeholder={String(preview.header_row ?? "")}
        allowDecimal={false}
        allowNegative={false}
        value={header_row ?? ""}
        onChange={(row) =>
          onChange({ sheet, encoding, header_row: row === "" ? undefined : Number(row) })
        }
      />
    </SimpleGrid>
  );
}
