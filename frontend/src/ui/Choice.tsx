import { NativeSelect, type NativeSelectProps } from "@mantine/core";

interface Props<Value> extends Omit<NativeSelectProps, "value" | "onChange" | "data"> {
  /** The label of each value. */
  options: Record<Value & string, string>;
  value: Value;
  onChange: (value: Value) => void;
}

/** A drop-down whose value keeps its type. */
export function Choice<Value extends string>({ options, onChange, ...select }: Props<Value>) {
  return (
    <NativeSelect
      data={Object.entries<string>(options).map(([value, label]) => ({ value, label }))}
      onChange={(event) => onChange(event.currentTarget.value as Value)}
      {...select}
    />
  );
}
