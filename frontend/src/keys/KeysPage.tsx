import { Badge, Button, Card, Code, Group, Table, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { answer, api } from "../api/client";
import { Confirm } from "../ui/Confirm";
import { moment } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { NewKeyDialog } from "./NewKeyDialog";

export default function KeysPage() {
  const query = useQuery({ queryKey: ["keys"], queryFn: () => answer(api.GET("/v1/keys")) });
  const [creating, { open, close }] = useDisclosure();
  const revoke = async (id: string) => {
    await answer(api.DELETE("/v1/keys/{id}", { params: { path: { id } } }));
    await query.refetch();
  };
  return (
    <Page
      title="API keys"
      lead="A key lets software use all of your environments. Give each program its own, so that you can revoke it alone."
      tools={
        <Button leftSection={<Plus size={16} />} onClick={open}>
          New key
        </Button>
      }
    >
      <Loaded query={query}>
        {({ keys }) => (
          <Card padding="xs">
            <Table>
              <Table.Thead>
                <Table.Tr>
                  <Table.Th>Name</Table.Th>
                  <Table.Th>Key</Table.Th>
                  <Table.Th visibleFrom="md">Created</Table.Th>
                  <Table.Td />
                </Table.Tr>
              </Table.Thead>
              <Table.Tbody>
                {keys.map(({ id, name, hint, created_at, current }) => (
                  <Table.Tr key={id}>
                    <Table.Td>
                      <Group gap={6}>
                        <Text fw={500} className="verbatim">
                          {name}
                        </Text>
                        {current && <Badge>Signed in</Badge>}
                      </Group>
                    </Table.Td>
                    <Table.Td>{hint && <Code>…{hint}</Code>}</Table.Td>
                    <Table.Td c="dimmed" visibleFrom="md">
                      {moment(created_at)}
                    </Table.Td>
                    <Table.Td ta="right">
                      <Confirm
                        label="Revoke"
                        size="xs"
                        danger
                        disabled={keys.length === 1}
                        question={`Revoke “${name}”?`}
                        act={() => revoke(id)}
                        done="The key is revoked."
                      >
                        Software that uses it stops working, and this cannot be undone.
                        {current && " You signed in with this key, so you will be signed out."}
                      </Confirm>
                    </Table.Td>
                  </Table.Tr>
                ))}
              </Table.Tbody>
            </Table>
          </Card>
        )}
      </Loaded>
      {creating && <NewKeyDialog onCreated={() => void query.refetch()} onClose={close} />}
    </Page>
  );
}
