import { Button, Card, Table } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { Plus, Users } from "lucide-react";
import { Empty } from "../ui/Empty";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { NewUserDialog } from "./NewUserDialog";
import { UserRow } from "./UserRow";
import { usersQuery } from "./users";

export default function UsersPage() {
  const query = useQuery(usersQuery);
  const [adding, { open, close }] = useDisclosure();
  return (
    <Page
      title="Users"
      lead="The people who sign in to this dashboard. A role holds in all environments."
      tools={
        <Button leftSection={<Plus size={16} />} onClick={open}>
          New user
        </Button>
      }
    >
      <Loaded query={query}>
        {({ users }) =>
          users.length === 0 ? (
            <Empty icon={Users} title="No users yet">
              Add yourself as an owner, to sign in with a password. Then add your colleagues.
            </Empty>
          ) : (
            <Card padding="xs">
              <Table className="stacked">
                <Table.Thead>
                  <Table.Tr>
                    <Table.Th>Email</Table.Th>
                    <Table.Th>Role</Table.Th>
                    <Table.Td w={{ md: 310 }} />
                  </Table.Tr>
                </Table.Thead>
                <Table.Tbody>
                  {users.map((user) => (
                    <UserRow key={user.id} user={user} />
                  ))}
                </Table.Tbody>
              </Table>
            </Card>
          )
        }
      </Loaded>
      {adding && <NewUserDialog onClose={close} />}
    </Page>
  );
}
