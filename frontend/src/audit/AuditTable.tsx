import { Badge, Card, Table, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "../api/client";
import type { Document } from "../reference/document";
import { documentQuery } from "../reference/documentQuery";
import { moment } from "../ui/format";

/** A summary's first clause names the operation, and the rest is detail. */
function operationNames({ paths }: Document) {
  const operations = Object.values(paths).flatMap((methods) => Object.values(methods));
  return new Map(
    operations.map(({ operationId, summary }) => [operationId, summary?.split(/[,:]/)[0]]),
  );
}

export function AuditTable({ entries }: { entries: Schemas["AuditEntry"][] }) {
  const { data: names } = useQuery({ ...documentQuery, select: operationNames });
  return (
    <Card padding="xs">
      <Table layout="fixed" className="stacked">
        <Table.Thead>
          <Table.Tr>
            <Table.Th>What</Table.Th>
            <Table.Th w="26%">Who</Table.Th>
            <Table.Th w={124}>Outcome</Table.Th>
            <Table.Th w={{ base: 100, lg: 168 }}>When</Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {entries.map(({ id, operation, path, note, actor, status, created_at, request_id }) => (
            <Table.Tr key={id}>
              <Table.Td className="verbatim">
                <Text fw={500}>{names?.get(operation) ?? operation}</Text>
                {note && <Text>{note}</Text>}
                <Text c="dimmed" size="xs" title={`Request ${request_id}`}>
                  {path}
                </Text>
              </Table.Td>
              <Table.Td className="verbatim" title={actor.id}>
                {actor.name}
              </Table.Td>
              <Table.Td>
                <Outcome status={status} />
              </Table.Td>
              <Table.Td c="dimmed" fz="xs" title={created_at}>
                {moment(created_at)}
              </Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Card>
  );
}

function Outcome({ status }: { status: number | null }) {
  if (status === null) {
    return (
      <Badge color="yellow" title="It is under way or was cut off, and may have had its effect.">
        Unknown
      </Badge>
    );
  }
  if (status < 400) return <Badge color="teal">Done</Badge>;
  return <Badge color="red">{`${status < 500 ? "Refused" : "Failed"} (${status})`}</Badge>;
}
