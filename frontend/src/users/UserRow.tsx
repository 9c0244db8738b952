import { Badge, Button, Group, Table, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useState } from "react";
import { ROLES } from "../access/roles";
import { useSession } from "../session/current";
import { Confirm } from "../ui/Confirm";
import { moment } from "../ui/format";
import { SecretDialog } from "../ui/SecretDialog";
import { RoleChoice } from "./RoleChoice";
import { makeLink, removeUser, setRole, type User } from "./users";

export function UserRow({ user: { id, email, role, has_password, created_at } }: { user: User }) {
  const own = useSession().user?.id === id;
  const [chosen, setChosen] = useState(role);
  const [linking, { open, close }] = useDisclosure();
  return (
    <Table.Tr>
      <Table.Td>
        <Group gap={6}>
          <Text fw={500} className="verbatim">
            {email}
          </Text>
          {own && <Badge>You</Badge>}
          {!has_password && <Badge color="yellow">No password yet</Badge>}
        </Group>
        <Text c="dimmed" size="xs" mt={2}>
          Added {moment(created_at)}
        </Text>
      </Table.Td>
      <Table.Td>{ROLES[role]}</Table.Td>
      <Table.Td>
        <Group gap="xs" className="tools">
          <Confirm
            label="Change role"
            size="xs"
            question={`What may ${email} do?`}
            onOpen={() => setChosen(role)}
            act={() => setRole(id, chosen)}
            done="The role is changed."
          >
            <RoleChoice value={chosen} onChange={setChosen} />
            {own && chosen !== "owner" && "You will not be able to make yourself an owner again."}
          </Confirm>
          <Button variant="default" size="xs" onClick={open}>
            New link
          </Button>
          <Confirm
            label="Remove"
            size="xs"
            danger
            question={`Remove ${email}?`}
            act={() => removeUser(id)}
            done="The user is removed."
          >
            {own ? "You" : "They"} will be signed out. API keys go on working, whoever made them.
          </Confirm>
        </Group>
        {linking && (
          <SecretDialog
            title={`New link for ${email}`}
            label="Make link"
            issue={() => makeLink(id)}
            onClose={close}
          >
            <Text>
              Whoever opens the link is signed in as this user, and can choose a new password
              without the old one.
            </Text>
          </SecretDialog>
        )}
      </Table.Td>
    </Table.Tr>
  );
}
