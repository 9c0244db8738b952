import type { Preview, Reading } from "./requests";

const CHOOSE_TEXT = "Choose the column with the text.";

/** Why the file cannot be imported as it is. The API's parameters become this page's fields. */
export function obstacle(
  { problem, mapping, columns }: Preview,
  reading: Reading,
): string | undefined {
  if (reading.state?.length === 0) return CHOOSE_TEXT;
  const field = columns.length > 0 ? problem?.field : undefined;
  if (field === "sheet") return "Choose the sheet to import.";
  if (field === "state" && mapping.state.length === 0) return CHOOSE_TEXT;
  if (field === "action" && !mapping.action) return "Choose the column with the right answer.";
  if (field === "name" && !mapping.name) return "Choose the column with the name.";
  return problem?.detail;
}
