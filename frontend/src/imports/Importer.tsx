import { Button, Stack } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useId, useState } from "react";
import type { Environment } from "../api/environments";
import { Failure } from "../ui/Failure";
import { Loading } from "../ui/Loaded";
import { Panel } from "../ui/Panel";
import { ColumnMapping } from "./ColumnMapping";
import { FileDrop } from "./FileDrop";
import { FinishImport } from "./FinishImport";
import { LayoutFields } from "./LayoutFields";
import { ReadRows } from "./ReadRows";
import { preview, type Kind, type Reading } from "./requests";
import { SampleTable } from "./SampleTable";

interface Props {
  kind: Kind;
  /** Without one, the import makes a new environment. */
  environment?: Environment;
}

export function Importer(props: Props) {
  const [file, setFile] = useState<File>();
  if (!file) return <FileDrop kind={props.kind} onFile={setFile} />;
  return <FileImport {...props} file={file} onCancel={() => setFile(undefined)} />;
}

function FileImport({
  kind,
  environment,
  file,
  onCancel,
}: Props & { file: File; onCancel: () => void }) {
  const [reading, setReading] = useState<Reading>({});
  const query = useQuery({
    queryKey: ["preview", useId(), reading],
    queryFn: () => preview(kind, file, reading, environment?.name),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
  });
  const found = query.data;
  const problem = query.error ?? (found?.problem && { message: found.problem.detail });
  return (
    <Stack gap="lg">
      <Panel
        title={file.name}
        hint="Check that Dyad reads it the way you mean it."
        tools={
          <Button variant="default" size="xs" onClick={onCancel}>
            Choose another file
          </Button>
        }
      >
        {query.isPending && <Loading />}
        {found && found.columns.length > 0 && (
          <>
            <SampleTable preview={found} />
            <ColumnMapping kind={kind} preview={found} reading={reading} onChange={setReading} />
          </>
        )}
        {!query.isPending && (
          <LayoutFields preview={found} reading={reading} onChange={setReading} />
        )}
        <Failure title="This cannot be imported yet" error={problem} />
      </Panel>
      {found && !problem && <ReadRows kind={kind} preview={found} />}
      {found && (
        <FinishImport
          kind={kind}
          environment={environment}
          file={file}
          reading={reading}
          preview={found}
          ready={!problem && !query.isFetching}
        />
      )}
    </Stack>
  );
}
