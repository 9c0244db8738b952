import { useEnvironment } from "../environments/current";
import { Page } from "../ui/Page";
import { Importer } from "./Importer";

export default function ImportActionsPage() {
  return (
    <Page
      title="Import actions"
      lead="An action with a name that is already here is updated, and keeps what it has learned."
    >
      <Importer kind="actions" environment={useEnvironment()} />
    </Page>
  );
}
