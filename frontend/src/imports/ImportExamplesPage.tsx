import { useEnvironment } from "../environments/current";
import { Page } from "../ui/Page";
import { Importer } from "./Importer";

export default function ImportExamplesPage() {
  return (
    <Page
      title="Import examples"
      lead="A text that was imported before gets its new answer. Train afterwards, for Dyad to learn from them."
    >
      <Importer kind="examples" environment={useEnvironment()} />
    </Page>
  );
}
