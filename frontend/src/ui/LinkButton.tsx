import { Button, type ButtonProps } from "@mantine/core";
import { Link, useResolvedPath } from "react-router";
import { useAccess } from "../access/rules";

/** Left out if the caller cannot use the page that it leads to. */
export function LinkButton(props: ButtonProps & { to: string }) {
  const barred = useAccess().barTo(useResolvedPath(props.to).pathname);
  return !barred && <Button component={Link} {...props} />;
}
