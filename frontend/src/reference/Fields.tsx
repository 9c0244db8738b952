import { Box, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { Prose } from "../ui/Prose";
import { fieldsOf, typeOf, type Document, type Field } from "./document";

export function Fields({ fields, document }: { fields: Field[]; document: Document }) {
  return (
    <Stack gap="xs" pl="sm" style={{ borderLeft: "2px solid var(--line)" }}>
      {fields.map((field, at) => (
        <FieldRow key={at} field={field} document={document} />
      ))}
    </Stack>
  );
}

function FieldRow({ field, document }: { field: Field; document: Document }) {
  // Inner fields are drawn only when asked for, because a schema may refer to itself.
  const [open, setOpen] = useState(false);
  const inner = fieldsOf(field.schema, document);
  return (
    <div className="verbatim">
      <Text ff="monospace" size="xs">
        <b>{field.name}</b>{" "}
        <Text span inherit c="dimmed">
          {typeOf(field.schema, document)}
          {field.required && ", required"}
        </Text>
      </Text>
      <Text style={{ whiteSpace: "normal" }}>
        <Prose text={field.description} />
      </Text>
      {inner.length > 0 && (
        <details onToggle={(event) => setOpen(event.currentTarget.open)}>
          <Box
            component="summary"
            fz="xs"
            py={4}
            c="var(--mantine-color-anchor)"
            style={{ cursor: "pointer" }}
          >
            Fields of {field.name}
          </Box>
          {open && <Fields fields={inner} document={document} />}
        </details>
      )}
    </div>
  );
}
