import { Lock } from "lucide-react";
import { Outlet, useLocation } from "react-router";
import { Empty } from "../ui/Empty";
import { LinkButton } from "../ui/LinkButton";
import { Prose } from "../ui/Prose";
import { useAccess } from "./rules";

/** The page at this address, or the reason why the caller cannot use it. */
export function PageGuard() {
  const reason = useAccess().barTo(useLocation().pathname);
  if (!reason) return <Outlet />;
  return (
    <Empty
      icon={Lock}
      title="You cannot use this page"
      next={<LinkButton to="/">See your environments</LinkButton>}
    >
      <title>No access · Dyad</title>
      <Prose text={reason} />
    </Empty>
  );
}
