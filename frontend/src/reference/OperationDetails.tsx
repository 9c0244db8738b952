import { Stack, Text, Title } from "@mantine/core";
import { Prose } from "../ui/Prose";
import { fieldsOf, type Document, type Field, type Operation } from "./document";
import { Fields } from "./Fields";

export function OperationDetails({
  operation,
  document,
}: {
  operation: Operation;
  document: Document;
}) {
  const { description, parameters = [], requestBody, responses } = operation;
  const section = (title: string, fields: Field[], note?: string) => (
    <Stack key={title} gap="xs">
      <Title order={3}>{title}</Title>
      {note && (
        <Text>
          <Prose text={note} />
        </Text>
      )}
      {fields.length > 0 && <Fields fields={fields} document={document} />}
    </Stack>
  );
  const placed = (place: string) =>
    parameters
      .filter((parameter) => parameter.in === place)
      .map(({ name, required = false, description, schema = {} }) => ({
        name,
        required,
        description,
        schema,
      }));
  return (
    <Stack>
      {description && (
        <Text>
          <Prose text={description} />
        </Text>
      )}
      {["path", "query", "header"].map(
        (place) => placed(place).length > 0 && section(`In the ${place}`, placed(place)),
      )}
      {Object.entries(requestBody?.content ?? {}).map(([type, { schema = {} }]) =>
        section(`Body (${type})`, fieldsOf(schema, document)),
      )}
      {Object.entries(responses).map(([status, { description, content = {} }]) =>
        section(
          status === "default" ? "Errors" : `Answer (${status})`,
          fieldsOf(Object.values(content)[0]?.schema ?? {}, document),
          description,
        ),
      )}
    </Stack>
  );
}
