import { TextInput } from "@mantine/core";

export function isEnvironmentName(name: string): boolean {
  return /^[A-Za-z0-9][\w.-]{0,127}$/.test(name);
}

/** A name for the environment that a file would make. */
export function nameFromFile(file: File): string {
  const words = file.name
    .replace(/\.[^.]*$/, "")
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return words?.join("-").slice(0, 128) ?? "my-environment";
}

export function nameTaken(name: string): Error {
  return new Error(`There is already an environment named \`${name}\`. Choose another name.`);
}

export function NameInput({
  value,
  onChange,
}: {
  value: string;
  onChange: (name: string) => void;
}) {
  return (
    <TextInput
      label="Name of the environment"
      description="It becomes part of the API's address, and cannot be changed."
      maw="26rem"
      value={value}
      error={
        !isEnvironmentName(value) && "Start with a letter or a digit, and use only those and - _ ."
      }
      onChange={(event) => onChange(event.currentTarget.value.replaceAll(" ", "-"))}
    />
  );
}
