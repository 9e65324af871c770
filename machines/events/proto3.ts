import { z } from 'zod';

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function withProtoNames(body: unknown): unknown {
  if (body === undefined || body === null) return {};
  if (typeof body !== 'object' || Array.isArray(body)) return body;
  if (body instanceof Uint8Array) return 'bytes';
  const fields = body as Record<string, unknown>;
  for (const name in fields) {
    if (fields[name] !== null && !/[A-Z]/.test(name)) continue;
    const set = Object.entries(fields).filter(([, value]) => value !== null);
    return Object.fromEntries(set.map(([given, value]) => [snakeCase(given), value]));
  }
  return body;
}

/** A message as proto3 reads JSON: a field may be left out or null, and `doorId` is `door_id`. */
export function message<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess(withProtoNames, z.object(shape));
}

/**
 * An enum by its number or its name, in any letter case, with or without the `prefix` of its names. proto3's enums are
 * open, so a value that is not listed reads as `unknown`.
 */
export function enumeration<const Names extends readonly [string, ...string[]]>(
  names: Names,
  { prefix = '', unknown = names[0] }: { prefix?: string; unknown?: Names[number] } = {},
) {
  const read = (given: string): Names[number] =>
    names.find((name, number) => [name, name.replace(prefix, ''), `${number}`].includes(given)) ?? unknown;
  return z
    .union([z.string(), z.int()])
    .default(0)
    .catch(-1)
    .transform((given) => read(String(given).trim().toUpperCase() || '0'));
}

/** Names become keys and event attributes, which can hold no control characters. */
const printable = z.string().regex(/^[^\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]*$/u, 'must be printable text');

/** Controllers often number their doors, badges and incidents. */
const orNumber = <Text extends z.ZodType<string>>(text: Text) => z.union([text, z.number().transform(String)]);

export const name = orNumber(printable.max(512).regex(/\S/, 'must not be blank'));
export const optionalName = orNumber(printable.max(512))
  .default('')
  .transform((given) => (given.trim() ? given : ''));

/** Free text is cut or left out, and not refused: an odd description is no reason to lose an incident. */
export const text = orNumber(z.string())
  .catch('')
  .transform((given) => given.slice(0, 4000).toWellFormed());

const location = name.optional().catch(undefined);

/** A message about a zone, which it may also give as `location`. */
export function zoneMessage<Shape extends z.ZodRawShape>(shape: Shape) {
  return message({ ...shape, location });
}

/** One that must get through whatever its body is, since its `subject` may say all that is needed. */
export function vitalMessage<Shape extends z.ZodRawShape>(shape: Shape) {
  const fieldsOf = (body: unknown) => (typeof body === 'object' && !Array.isArray(body) ? body : {});
  return z.preprocess((body) => fieldsOf(withProtoNames(body)), z.object({ ...shape, location }));
}

const protobufTime = z.object({ seconds: z.coerce.number(), nanos: z.number().default(0) });

/** RFC 3339, Unix time or protobuf's `Timestamp`, as milliseconds. Another form is passed over: it is no reason to lose an event. */
export const timestamp = z
  .union([
    z.iso.datetime({ offset: true }).transform(Date.parse),
    z.number().transform((time) => (time < 1e11 ? time * 1000 : time)),
    protobufTime.transform(({ seconds, nanos }) => seconds * 1000 + Math.floor(nanos / 1e6)),
  ])
  .optional()
  .catch(undefined);
