/** The parts of OpenAPI 3.1 that the gateway's document uses. */
export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  items?: Schema | false;
  properties?: Record<string, Schema>;
  required?: string[];
  oneOf?: Schema[];
  allOf?: Schema[];
}

type Content = Record<string, { schema?: Schema }>;

export interface Operation {
  operationId: string;
  tags?: string[];
  summary?: string;
  description?: string;
  parameters?: {
    name: string;
    in: string;
    required?: boolean;
    description?: string;
    schema?: Schema;
  }[];
  requestBody?: { content: Content };
  responses: Record<string, { description?: string; content?: Content }>;
}

export interface Document {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

export interface Field {
  name: string;
  required: boolean;
  description: string | undefined;
  schema: Schema;
}

const nameOf = (reference: string) => reference.slice(reference.lastIndexOf("/") + 1);
const withoutNull = (schemas: Schema[]) => schemas.filter(({ type }) => type !== "null");

export function typeOf(schema: Schema, document: Document): string {
  const list = (schemas: Schema[]) => [...new Set(schemas.map((part) => typeOf(part, document)))];
  if (schema.$ref) {
    const target = document.components.schemas[nameOf(schema.$ref)];
    return target?.enum ? typeOf(target, document) : nameOf(schema.$ref);
  }
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.oneOf) return list(schema.oneOf).join(" | ");
  if (schema.allOf) return list(schema.allOf).join(" & ");
  const array = schema.items ? `${typeOf(schema.items, document)}[]` : "array";
  return [schema.type ?? "any"]
    .flat()
    .map((type) => (type === "array" ? array : type))
    .join(" | ");
}

/** The fields of an object, or of a list's items. Those of alternatives are listed together. */
export function fieldsOf(schema: Schema, document: Document): Field[] {
  if (schema.$ref)
    return fieldsOf(document.components.schemas[nameOf(schema.$ref)] ?? {}, document);
  if (schema.items) return fieldsOf(schema.items, document);
  if (schema.allOf) return schema.allOf.flatMap((part) => fieldsOf(part, document));
  if (schema.oneOf) {
    const options = withoutNull(schema.oneOf);
    const fields = options.flatMap((option) => fieldsOf(option, document));
    return options.length > 1 ? fields.map((field) => ({ ...field, required: false })) : fields;
  }
  return Object.entries(schema.properties ?? {}).map(([name, field]) => ({
    name,
    required: schema.required?.includes(name) ?? false,
    description:
      field.description ?? field.oneOf?.find((option) => option.description)?.description,
    schema: field,
  }));
}
