import { useQuery } from "@tanstack/react-query";
import { Navigate, useLocation } from "react-router";
import { Splash } from "../shell/Fallbacks";
import { Failure } from "../ui/Failure";
import { proofIn, sessionQuery, signIn, tokenIn } from "./session";
import { SignInPage } from "./SignInPage";

/** Where a one-time link leads. */
export function SignInLink() {
  const { hash } = useLocation();
  // As a query, the token is spent once however often this renders.
  const link = useQuery({
    queryKey: ["sign-in", hash],
    queryFn: () => signIn(proofIn(hash)),
    enabled: tokenIn(hash) !== undefined,
    retry: false,
    refetchOnWindowFocus: false,
  });
  // Someone who opens a spent link may well be signed in already.
  const session = useQuery({ ...sessionQuery, enabled: link.isError });

  if (!tokenIn(hash) || link.isSuccess || session.data) return <Navigate to="/" replace />;
  if (link.isPending || session.isLoading) return <Splash />;
  return (
    <SignInPage>
      <Failure title="This link does not work" error={link.error} />
    </SignInPage>
  );
}
