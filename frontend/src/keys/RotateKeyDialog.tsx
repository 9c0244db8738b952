import { Text } from "@mantine/core";
import { useState } from "react";
import { Choice } from "../ui/Choice";
import { SecretDialog } from "../ui/SecretDialog";
import { rotateKey, type Key } from "./keys";

/** By hours. */
const GRACES = { 1: "In an hour", 24: "In a day", 168: "In 7 days", 720: "In 30 days" };

export function RotateKeyDialog({ old, onClose }: { old: Key; onClose: () => void }) {
  const [hours, setHours] = useState("24");
  // Ending the session's own key at once would put the sign-in form over its successor.
  const options: Record<string, string> = old.current ? GRACES : { 0: "At once", ...GRACES };
  return (
    <SecretDialog
      title={`Rotate “${old.name}”`}
      label="Rotate key"
      issue={() => rotateKey(old.id, Number(hours) * 3600)}
      onClose={onClose}
    >
      <Text>
        You get a new key that can do the same.
        {old.expires_at && " It lasts as long as the old one was made to."}
        {old.current && " You signed in with the old one, so your session ends with it."}
      </Text>
      <Choice
        label="The old key stops working"
        description="Leave time to give your software the new one. An earlier expiry stands."
        options={options}
        value={hours}
        onChange={setHours}
      />
    </SecretDialog>
  );
}
