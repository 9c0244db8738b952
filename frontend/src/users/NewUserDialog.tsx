import { TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import type { Role } from "../access/roles";
import { SecretDialog } from "../ui/SecretDialog";
import { RoleChoice } from "./RoleChoice";
import { addUser } from "./users";

export function NewUserDialog({ onClose }: { onClose: () => void }) {
  const [email, setEmail] = useInputState("");
  const [role, setRole] = useState<Role>("viewer");
  return (
    <SecretDialog
      title="New user"
      label="Add user"
      ready={email.trim() !== ""}
      issue={() => addUser({ email, role })}
      onClose={onClose}
    >
      <TextInput
        label="Email"
        description="They sign in with it. You get a link to pass on."
        inputMode="email"
        autoComplete="off"
        autoCapitalize="none"
        data-autofocus
        value={email}
        onChange={setEmail}
      />
      <RoleChoice value={role} onChange={setRole} />
    </SecretDialog>
  );
}
