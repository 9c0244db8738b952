import { Badge, Button, Code, Group, Table, Text } from "@mantine/core";
import { Confirm } from "../ui/Confirm";
import { moment } from "../ui/format";
import { revokeKey, type Key } from "./keys";

interface Props {
  listed: Key;
  now: number;
  onRotate: () => void;
}

export function KeyRow({ listed, now, onRotate }: Props) {
  const { id, name, hint, scopes, environment, created_at, expires_at, current } = listed;
  const expired = expires_at !== null && Date.parse(expires_at) <= now;
  return (
    <Table.Tr>
      <Table.Td>
        <Group gap={6}>
          <Text fw={500} className="verbatim">
            {name}
          </Text>
          {hint && <Code>…{hint}</Code>}
          {current && <Badge>Signed in</Badge>}
          {expired && <Badge color="red">Expired</Badge>}
        </Group>
        <Text c="dimmed" size="xs" mt={2}>
          Created {moment(created_at)}
        </Text>
      </Table.Td>
      <Table.Td>
        <Text>{scopes.join(", ")}</Text>
        <Text c="dimmed" size="xs" mt={2} className="verbatim">
          {environment ? `Only in ${environment}` : "In all environments"}
        </Text>
      </Table.Td>
      <Table.Td c="dimmed" fz="xs">
        {expires_at ? `${expired ? "Ended" : "Until"} ${moment(expires_at)}` : "No expiry"}
      </Table.Td>
      <Table.Td>
        <Group gap="xs" wrap="nowrap" className="tools">
          <Button variant="default" size="xs" flex="none" onClick={onRotate}>
            Rotate
          </Button>
          <Confirm
            label="Revoke"
            size="xs"
            flex="none"
            danger
            question={`Revoke “${name}”?`}
            act={() => revokeKey(id)}
            done="The key is revoked."
          >
            Software that uses it stops working, and this cannot be undone.
            {current && " You signed in with this key, so you will be signed out."}
          </Confirm>
        </Group>
      </Table.Td>
    </Table.Tr>
  );
}
