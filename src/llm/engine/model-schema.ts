import type * as Ai from 'ai';
import type { ZodType } from 'zod';
import { type JsonSchema, jsonSchemaOf } from '../../agent/json-schema.js';
import { importDependency } from '../../base/lazy.js';

/** The JSON Schema that a model is given for a zod schema: the one that the `ai` package would send. */
export async function modelSchemaOf(schema: ZodType | undefined): Promise<JsonSchema> {
  try {
    const { asSchema } = await importDependency<typeof Ai>('ai');
    return JSON.parse(JSON.stringify(await asSchema(schema).jsonSchema));
  } catch {
    // The package is not installed, or refuses a part that JSON Schema cannot express, such as a date.
    const { $schema, ...lenient } = await jsonSchemaOf(schema);
    return lenient;
  }
}
