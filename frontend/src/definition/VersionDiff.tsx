import { Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Allowed } from "../access/Allowed";
import { refresh } from "../api/cache";
import { answer, api, hasStatus } from "../api/client";
import { saveEnvironment } from "../api/environments";
import { useEnvironment } from "../environments/current";
import { Confirm } from "../ui/Confirm";
import { Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Panel";
import { ChangeList } from "./ChangeList";
import { diff } from "./diff";
import { toDraft, toSpec, type Draft } from "./draft";

async function readVersion(name: string, version: number) {
  const params = { path: { name, version } };
  return toDraft(await answer(api.GET("/v1/environments/{name}/versions/{version}", { params })));
}

export function VersionDiff({ version, onRestored }: { version: number; onRestored: () => void }) {
  const latest = useEnvironment();
  const { name } = latest;
  const query = useQuery({
    queryKey: ["version", name, version],
    queryFn: async () => {
      const draft = await readVersion(name, version);
      const before = version > 1 ? await readVersion(name, version - 1) : { ...draft, actions: [] };
      return { draft, changes: diff(before, draft) };
    },
    staleTime: Infinity,
  });
  const restore = async (draft: Draft) => {
    await saveEnvironment(name, toSpec(draft), latest.version).catch(async (error: unknown) => {
      if (!hasStatus(error, 412)) throw error;
      await refresh(name);
      throw new Error("Someone else has just saved. The list above now includes their changes.");
    });
    onRestored();
  };
  const old = version !== latest.version ? query.data?.draft : undefined;
  return (
    <Panel
      title={`Version ${version}`}
      hint={version > 1 ? `What changed since version ${version - 1}.` : "How it began."}
      tools={
        old && (
          <Allowed scope="write">
            <Confirm
              label="Restore"
              question={`Restore version ${version}?`}
              act={() => restore(old)}
              done={`Version ${version} is restored.`}
            >
              <Text>It is saved as a new version, so nothing is lost. This will change:</Text>
              <ChangeList changes={diff(toDraft(latest), old)} />
            </Confirm>
          </Allowed>
        )
      }
    >
      <Loaded query={query}>{({ changes }) => <ChangeList changes={changes} />}</Loaded>
    </Panel>
  );
}
