import { NumberInput, type NumberInputProps } from "@mantine/core";
import { useState } from "react";

interface Props extends Omit<NumberInputProps, "value" | "onChange"> {
  value: number | null | undefined;
  onChange: (value: number | null) => void;
  /** What 1 in the field is worth, such as 0.01 for a percentage. */
  unit?: number;
}

const withoutNoise = (value: number) => Number(value.toPrecision(10));

/** A setting that is off while its field is empty or 0. */
export function OptionalNumber({ value, onChange, unit = 1, ...input }: Props) {
  // "0." on the way to "0.5" means off too, and must not empty the field under the user's hands.
  const [typed, setTyped] = useState<string | number>();
  return (
    <NumberInput
      placeholder="Off"
      allowNegative={false}
      clampBehavior="strict"
      styles={{ wrapper: { maxWidth: "12rem" } }}
      value={typed ?? (value ? withoutNoise(value / unit) : "")}
      onChange={(entered) => {
        setTyped(entered);
        onChange(withoutNoise(Number(entered) * unit) || null);
      }}
      onBlur={() => setTyped(undefined)}
      {...input}
    />
  );
}
