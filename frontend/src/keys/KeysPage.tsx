import { Button, Card, Table } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { Empty } from "../ui/Empty";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { KeyRow } from "./KeyRow";
import { keysQuery, type Key } from "./keys";
import { NewKeyDialog } from "./NewKeyDialog";
import { RotateKeyDialog } from "./RotateKeyDialog";

export default function KeysPage() {
  const query = useQuery(keysQuery);
  const [creating, { open, close }] = useDisclosure();
  const [rotating, setRotating] = useState<Key>();
  return (
    <Page
      title="API keys"
      lead="A key lets software use Dyad. Give each program its own, with only the scopes that it needs."
      tools={
        <Button leftSection={<Plus size={16} />} onClick={open}>
          New key
        </Button>
      }
    >
      <Loaded query={query}>
        {({ keys }) =>
          keys.length === 0 ? (
            <Empty icon={KeyRound} title="No keys">
              Your software needs one to ask for decisions.
            </Empty>
          ) : (
            <Card padding="xs">
              <Table className="stacked">
                <Table.Thead>
                  <Table.Tr>
                    <Table.Th>Key</Table.Th>
                    <Table.Th>Scopes</Table.Th>
                    <Table.Th>Expiry</Table.Th>
                    <Table.Td />
                  </Table.Tr>
                </Table.Thead>
                <Table.Tbody>
                  {keys.map((key) => (
                    <KeyRow
                      key={key.id}
                      listed={key}
                      now={query.dataUpdatedAt}
                      onRotate={() => setRotating(key)}
                    />
                  ))}
                </Table.Tbody>
              </Table>
            </Card>
          )
        }
      </Loaded>
      {creating && <NewKeyDialog onClose={close} />}
      {rotating && <RotateKeyDialog old={rotating} onClose={() => setRotating(undefined)} />}
    </Page>
  );
}
