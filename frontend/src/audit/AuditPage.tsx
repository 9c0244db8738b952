import { useInfiniteQuery } from "@tanstack/react-query";
import { ClipboardList } from "lucide-react";
import { paged } from "../api/cache";
import { answer, api } from "../api/client";
import { Empty } from "../ui/Empty";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { ShowMore } from "../ui/ShowMore";
import { AuditTable } from "./AuditTable";

const trailQuery = paged(
  ["audit"],
  (cursor) => answer(api.GET("/v1/audit", { params: { query: { cursor, limit: 50 } } })),
  (page) => page.entries,
);

export default function AuditPage() {
  const query = useInfiniteQuery(trailQuery);
  return (
    <Page
      title="Audit trail"
      lead="Who signed in, changed something or exported it, newest first. Decisions and feedback are in each environment’s log."
    >
      <Loaded query={query}>
        {(entries) =>
          entries.length === 0 ? (
            <Empty icon={ClipboardList} title="Nothing yet">
              Each change appears here, whether a user or a key made it.
            </Empty>
          ) : (
            <AuditTable entries={entries} />
          )
        }
      </Loaded>
      <ShowMore query={query} />
    </Page>
  );
}
