import { Modal, Stack, Text } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { Outlet } from "react-router";
import { cache } from "../api/cache";
import { Splash } from "../shell/Fallbacks";
import { Failure } from "../ui/Failure";
import { CurrentSession, type Session } from "./current";
import { sessionQuery } from "./session";
import { SignInForm } from "./SignInForm";
import { SignInPage } from "./SignInPage";

/** When a session ends, the page stays as it is under a dialog, so that no edit is lost. */
export function SessionGate() {
  const { data: session, error, refetch } = useQuery(sessionQuery);
  const [last, setLast] = useState<Session>();
  const tenant = session?.tenant_id;
  const firstTenant = last?.tenant_id ?? tenant;
  if (session && session !== last && tenant === firstTenant) setLast(session);

  useEffect(() => {
    if (!tenant) return;
    // What is on the page must not be shown to another tenant, or saved in its name.
    if (tenant !== firstTenant) location.assign("/");
    else
      void cache.refetchQueries({
        type: "active",
        predicate: (query) => query.state.status === "error",
      });
  }, [tenant, firstTenant]);

  // Escape would close the drawers underneath, with what was typed there. They listen after this.
  useWindowEvent(
    "keydown",
    (event) => {
      if (session === null && event.key === "Escape") event.stopImmediatePropagation();
    },
    { capture: true },
  );

  if (!last) {
    if (session === undefined && !error) return <Splash />;
    return (
      <SignInPage>
        <Failure title="Dyad cannot be reached" error={error} retry={refetch} />
      </SignInPage>
    );
  }
  return (
    <CurrentSession value={last}>
      <Outlet />
      <Modal
        opened={session === null}
        onClose={() => void refetch()}
        withCloseButton={false}
        zIndex={350}
        title="Your session has ended"
      >
        <Stack>
          <Text>Sign in again to carry on. Your unsaved changes are still here.</Text>
          <SignInForm email={last.user?.email} />
        </Stack>
      </Modal>
    </CurrentSession>
  );
}
