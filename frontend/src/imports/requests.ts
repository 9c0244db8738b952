import { answer, api } from "../api/client";
import { onlyOver } from "../api/environments";

export type Kind = "examples" | "actions";
export type Preview = Awaited<ReturnType<typeof preview>>;

/** Which column holds what. */
export interface Mapping {
  state?: string[];
  action?: string;
  name?: string;
  description?: string;
  examples?: string[];
  parameters?: string;
}

/** How to read a file. The server works out whatever is left out. */
export interface Reading extends Mapping {
  sheet?: string;
  header_row?: number;
  encoding?: string;
}

export interface Rules {
  add_actions: boolean;
  blank: "none" | "skip";
  mode: "merge" | "replace";
}

/** The generated types know only the JSON form of these bodies. */
function raw(file: File) {
  return { body: file as never, bodySerializer: () => file };
}

const BYTES = { "Content-Type": "application/octet-stream" };

export function preview(kind: Kind, file: File, reading: Reading, environment?: string) {
  const query = { kind, environment, file_name: file.name, ...reading };
  return answer(
    api.POST("/v1/imports/preview", { params: { query }, headers: BYTES, ...raw(file) }),
  );
}

export function importExamples(name: string, file: File, reading: Reading, rules: Rules) {
  const query = {
    file_name: file.name,
    ...reading,
    add_actions: rules.add_actions,
    blank: rules.blank,
  };
  const request = { params: { path: { name }, query }, headers: BYTES, ...raw(file) };
  return answer(api.POST("/v1/environments/{name}/examples", request));
}

export function importActions(
  name: string,
  file: File,
  reading: Reading,
  { mode }: Rules,
  version?: number,
) {
  const query = { file_name: file.name, ...reading, mode };
  const headers = { ...BYTES, ...onlyOver(version) };
  const request = { params: { path: { name }, query }, headers, ...raw(file) };
  return answer(api.POST("/v1/environments/{name}/actions", request));
}
