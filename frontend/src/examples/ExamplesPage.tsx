import { Card } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Tags, Upload } from "lucide-react";
import { WhyNot } from "../access/Allowed";
import { keyOf, paged } from "../api/cache";
import { answer, api } from "../api/client";
import { useEnvironment } from "../environments/current";
import { Empty } from "../ui/Empty";
import { ExportMenu } from "../ui/ExportMenu";
import { LinkButton } from "../ui/LinkButton";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { ShowMore } from "../ui/ShowMore";
import { ExampleTable } from "./ExampleTable";

function examplesQuery(name: string) {
  return paged(
    keyOf(name, "examples"),
    (cursor) => {
      const params = { path: { name }, query: { cursor, limit: 50 } };
      return answer(api.GET("/v1/environments/{name}/examples", { params }));
    },
    (page) => page.examples,
  );
}

export default function ExamplesPage() {
  const { name } = useEnvironment();
  const query = useInfiniteQuery(examplesQuery(name));
  const tools = (
    <>
      <ExportMenu environment={name} route="examples/export" formats={["csv", "jsonl"]} />
      <LinkButton to="import" leftSection={<Upload size={16} />}>
        Import
      </LinkButton>
    </>
  );
  return (
    <Page
      title="Examples"
      lead="Texts whose right answer is known, from your files and your corrections. Training learns from these. Corrections whose text was not stored are not listed."
      tools={tools}
    >
      <WhyNot scope="write" />
      <Loaded query={query}>
        {(examples) =>
          examples.length === 0 ? (
            <Empty
              icon={Tags}
              title="No examples yet"
              next={<LinkButton to="import">Import a spreadsheet</LinkButton>}
            >
              Ten or so for each action make a good start. Answers that you correct in the
              playground or in review appear here too.
            </Empty>
          ) : (
            <Card padding="xs">
              <ExampleTable
                examples={examples}
                extra={{
                  heading: "From",
                  cell: ({ imported }) => (imported ? "Import" : "Feedback"),
                }}
              />
            </Card>
          )
        }
      </Loaded>
      <ShowMore query={query} />
    </Page>
  );
}
