import { Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Navigate, Outlet, useMatch, useParams } from "react-router";
import { hasStatus } from "../api/client";
import { environmentQuery } from "../api/environments";
import { DraftProvider } from "../definition/DraftProvider";
import { SaveBar } from "../definition/SaveBar";
import { NotFound } from "../shell/Fallbacks";
import { Loaded } from "../ui/Loaded";
import { CurrentEnvironment, pathTo, useEnvironment } from "./current";
import { EncodingProgress } from "./EncodingProgress";
import { hasPage } from "./pages";

export default function EnvironmentLayout() {
  const { name = "" } = useParams();
  const query = useQuery(environmentQuery(name));
  if (hasStatus(query.error, 404)) return <NotFound />;
  return (
    <Stack gap="lg">
      {!query.data && <title>{`${name} · Dyad`}</title>}
      <Loaded query={query}>
        {(environment) => (
          <CurrentEnvironment key={environment.id} value={environment}>
            <DraftProvider>
              <EncodingProgress />
              <PageOfItsKind />
              <SaveBar />
            </DraftProvider>
          </CurrentEnvironment>
        )}
      </Loaded>
    </Stack>
  );
}

function PageOfItsKind() {
  const { name, type } = useEnvironment();
  const page = useMatch("/environments/:name/:page/*")?.params.page ?? "";
  if (hasPage(type, page)) return <Outlet />;
  return page ? <NotFound /> : <Navigate to={pathTo(name, "episodes")} replace />;
}
