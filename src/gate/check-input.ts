import type { ZodSafeParseResult, ZodType } from 'zod';
import type { ToolDefinition } from '../agent/define-tool.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';

/** The kinds of schema that run no code of the user's, unless a part of them or a check does. */
const PLAIN_TYPES = new Set(
  `string number boolean bigint date null undefined any unknown never literal enum template_literal object array tuple
  record map set union intersection optional nullable nonoptional default readonly`.split(/\s+/),
);

const waits = new WeakMap<ZodType, boolean>();

/** Whether the schema may hold an `async` check. Parsing as if it did takes several times as long. */
function mayWait(part: unknown, seen: Set<unknown>): boolean {
  if (typeof part !== 'object' || part === null || seen.has(part)) return false;
  seen.add(part);
  const def = (part as { _zod?: { def: { type?: string; check?: string } } })._zod?.def;
  if (def && (def.check === 'custom' || (def.type !== undefined && !PLAIN_TYPES.has(def.type)))) return true;
  // Reading a default would call the function that makes it.
  const inner = def ?? part;
  return Object.keys(inner).some(
    (name) => !(def && name === 'defaultValue') && mayWait(Reflect.get(inner, name), seen),
  );
}

/** What the tool's schema makes of an input. Both are `encodeValue` text. Throws, or rejects, if it does not match. */
export function checkInput({ input: schema }: ToolDefinition, input: string): string | Promise<string> {
  if (schema === undefined) return input;
  if (!waits.has(schema)) waits.set(schema, mayWait(schema, new Set()));
  const value = decodeValue(input);
  return waits.get(schema) ? schema.safeParseAsync(value).then(textOf) : textOf(schema.safeParse(value));
}

function textOf(result: ZodSafeParseResult<unknown>): string {
  if (result.success) return encodeValue(result.data, 'the checked input');
  const issues = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => `${['input', ...path.map(String)].join('.')}: ${message}`);
  throw new Error(`the input does not match the tool's schema: ${issues.join('; ')}`);
}
