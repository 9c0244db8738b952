import { Switch } from "@mantine/core";
import { useEnvironment } from "../environments/current";

interface Props {
  checked: boolean;
  onChange: (checked: boolean) => void;
}

/** Left out where no action has parameters. */
export function ArgumentsSwitch({ checked, onChange }: Props) {
  const { actions } = useEnvironment();
  if (!checked && !actions.some((action) => action.parameters)) return null;
  return (
    <Switch
      label="Write the arguments"
      py={8}
      checked={checked}
      onChange={(event) => onChange(event.currentTarget.checked)}
    />
  );
}
