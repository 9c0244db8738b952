import { Button, type ButtonProps } from "@mantine/core";
import { Link } from "react-router";

export function LinkButton(props: ButtonProps & { to: string }) {
  return <Button component={Link} {...props} />;
}
