import { Button, Stack } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useId, useState } from "react";
import type { Environment } from "../api/environments";
import { Failure } from "../ui/Failure";
import { Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Panel";
import { ColumnMapping } from "./ColumnMapping";
import { FileDrop } from "./FileDrop";
import { FinishImport } from "./FinishImport";
import { LayoutFields } from "./LayoutFields";
import { obstacle } from "./obstacle";
import { ReadRows } from "./ReadRows";
import { preview, type Kind, type Preview, type Reading, type Rules } from "./requests";
import { RuleFields } from "./RuleFields";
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
  const [rules, setRules] = useState<Rules>(
    kind === "examples" ? { add_actions: !environment, blank: "skip" } : { mode: "merge" },
  );
  const upload = { file, reading, rules };
  const query = useQuery({
    queryKey: ["preview", useId(), reading, rules],
    queryFn: () => preview(kind, upload, environment?.name),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
  });
  // Its fields stay when a later request fails, so that what caused the failure can be changed.
  const [last, setLast] = useState<Preview>();
  if (query.data && query.data !== last) setLast(query.data);
  const found = query.data;
  const message = found && obstacle(found, reading);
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
        <Loaded query={{ ...query, data: last }}>
          {(found) => (
            <>
              {found.columns.length > 0 && (
                <>
                  <SampleTable preview={found} />
                  <ColumnMapping
                    kind={kind}
                    preview={found}
                    reading={reading}
                    onChange={setReading}
                  />
                </>
              )}
              <LayoutFields preview={found} reading={reading} onChange={setReading} />
              <RuleFields
                kind={kind}
                isNew={!environment}
                preview={found}
                rules={rules}
                onChange={setRules}
              />
              <Failure title="This cannot be imported yet" error={message ? { message } : null} />
            </>
          )}
        </Loaded>
      </Panel>
      {found && !message && <ReadRows kind={kind} preview={found} />}
      <FinishImport
        kind={kind}
        environment={environment}
        upload={upload}
        ready={query.isSuccess && !query.isFetching && !message}
      />
    </Stack>
  );
}
