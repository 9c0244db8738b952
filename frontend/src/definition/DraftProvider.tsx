import { createContext, use, useMemo, useState, type ReactNode } from "react";
import type { Environment } from "../api/environments";
import { useEnvironment } from "../environments/current";
import { diff, type Change } from "./diff";
import { toDraft, type Draft } from "./draft";

interface Edits {
  /** The version that the edits were made to. */
  base: Environment;
  draft: Draft;
  changes: Change[];
}

interface Editor extends Edits {
  edit: (change: (draft: Draft) => Partial<Draft>) => void;
  rebase: (base: Environment, draft: Draft) => void;
  discard: () => void;
}

const EditorContext = createContext<Editor | null>(null);

/** Null without a change, so that the page follows the latest version again. */
function editsOf(base: Environment, draft: Draft): Edits | null {
  const changes = diff(toDraft(base), draft);
  return changes.length > 0 ? { base, draft, changes } : null;
}

/** Keeps unsaved edits while the user moves between an environment's pages. */
export function DraftProvider({ children }: { children: ReactNode }) {
  const latest = useEnvironment();
  const [edits, setEdits] = useState<Edits | null>(null);
  const editor = useMemo<Editor>(() => {
    const current = edits ?? { base: latest, draft: toDraft(latest), changes: [] };
    return {
      ...current,
      edit: (change) =>
        setEdits(editsOf(current.base, { ...current.draft, ...change(current.draft) })),
      rebase: (base, draft) => setEdits(editsOf(base, draft)),
      discard: () => setEdits(null),
    };
  }, [edits, latest]);
  return <EditorContext value={editor}>{children}</EditorContext>;
}

export function useDraft(): Editor {
  const editor = use(EditorContext);
  if (!editor) throw new Error("This page is not under a DraftProvider.");
  return editor;
}
