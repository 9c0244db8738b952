import { Autocomplete, Checkbox, Stack, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useInfiniteQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useMay, type Scope } from "../access/rules";
import { environmentsQuery } from "../api/environments";
import { Choice } from "../ui/Choice";
import { DAY_MS } from "../ui/format";
import { SecretDialog } from "../ui/SecretDialog";
import { createKey } from "./keys";

const SCOPES: Record<Scope, string> = {
  decide: "Make decisions.",
  feedback: "Say what came of them.",
  read: "Read and export. The dashboard needs it.",
  write: "Edit, import, train, promote and delete.",
  admin: "Manage keys, users and what is stored. Not for a key with one environment.",
};

/** By days. */
const LIFETIMES = { 7: "In 7 days", 30: "In 30 days", 90: "In 90 days", 365: "In a year" };

export function NewKeyDialog({ onClose }: { onClose: () => void }) {
  const [name, setName] = useInputState("");
  const [ticked, setTicked] = useState<Scope[]>(["decide", "feedback"]);
  const [typedEnvironment, setEnvironment] = useState("");
  const [days, setDays] = useState("never");
  const environments = useInfiniteQuery({ ...environmentsQuery, enabled: useMay("read") });
  const environment = typedEnvironment.trim() || null;
  const isOffered = (scope: string) => scope !== "admin" || !environment;
  const scopes = ticked.filter(isOffered);
  const issue = () =>
    createKey({
      name: name.trim(),
      scopes,
      environment,
      expires_at:
        days === "never" ? null : new Date(Date.now() + Number(days) * DAY_MS).toISOString(),
    });
  return (
    <SecretDialog
      title="New key"
      label="Create key"
      ready={name.trim() !== "" && scopes.length > 0}
      issue={issue}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        description="What will use it?"
        placeholder="Help desk"
        data-autofocus
        value={name}
        onChange={setName}
      />
      <Checkbox.Group label="Scopes" value={scopes} onChange={setTicked}>
        <Stack gap="xs" mt={6}>
          {Object.entries(SCOPES).map(([scope, description]) => (
            <Checkbox
              key={scope}
              value={scope}
              label={scope}
              description={description}
              disabled={!isOffered(scope)}
            />
          ))}
        </Stack>
      </Checkbox.Group>
      <Autocomplete
        label="Environment"
        description="The only one that the key reaches. It need not exist yet."
        placeholder="All environments"
        data={environments.data?.map(({ name }) => name)}
        value={typedEnvironment}
        onChange={setEnvironment}
      />
      <Choice
        label="Expires"
        options={{ ...LIFETIMES, never: "Never" }}
        value={days}
        onChange={setDays}
      />
    </SecretDialog>
  );
}
