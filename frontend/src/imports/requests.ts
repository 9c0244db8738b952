import { answer, api, type Schemas } from "../api/client";
import { onlyOver } from "../api/environments";

export type Kind = "examples" | "actions";
export type Preview = Schemas["ImportPreview"];

/** Which column holds what. */
export type Mapping = {
  [Field in keyof Schemas["Mapping"]]?: NonNullable<Schemas["Mapping"][Field]>;
};

/** How to read a file. The server works out whatever is left out. */
export interface Reading extends Mapping {
  sheet?: string;
  header_row?: number;
  encoding?: string;
}

/** What to do with what was read. The first two are for examples, and the last for actions. */
export interface Rules {
  add_actions?: boolean;
  blank?: "none" | "skip";
  mode?: "merge" | "replace";
}

export interface Upload {
  file: File;
  reading: Reading;
  rules: Rules;
}

function queryOf({ file, reading, rules }: Upload) {
  // Leaving `examples` out would ask the server to guess. An empty name says that there is none.
  const examples = reading.examples?.length === 0 ? [""] : reading.examples;
  return { file_name: file.name, ...reading, examples, ...rules };
}

function bodyOf({ file }: Upload, headers: object = {}) {
  return {
    // The generated types have no name for a `File`.
    body: file as never,
    bodySerializer: () => file,
    headers: { "Content-Type": "application/octet-stream", ...headers },
  };
}

export function preview(kind: Kind, upload: Upload, environment?: string) {
  const params = { query: { kind, environment, ...queryOf(upload) } };
  return answer(api.POST("/v1/imports/preview", { params, ...bodyOf(upload) }));
}

export function importExamples(name: string, upload: Upload) {
  const params = { path: { name }, query: queryOf(upload) };
  return answer(api.POST("/v1/environments/{name}/examples", { params, ...bodyOf(upload) }));
}

export function importActions(name: string, upload: Upload, version?: number) {
  const params = { path: { name }, query: queryOf(upload) };
  return answer(
    api.POST("/v1/environments/{name}/actions", { params, ...bodyOf(upload, onlyOver(version)) }),
  );
}
