// A tool names its secrets by their paths in its input. Nothing says how a machine makes that input, so in events and
// contexts a secret is known by the last name of its path, at any depth.
import { types } from 'node:util';
import type { ZodObject } from 'zod';
import { REDACTED, scrubber } from '../base/scrub.js';
import { addressOf } from '../event/actor-ref.js';
import { extensionsOf } from '../event/validate.js';
import { type Fields, isFields } from '../event/values.js';
import type { ToolDefinition } from './define-tool.js';

/** The names of secret fields, or `true` if any field may be one. Names are in lower case, as attributes must be. */
export type SecretFields = readonly string[] | true;

/** `undefined` if nothing is secret. */
export function joinSecrets(all: readonly (SecretFields | undefined)[]): SecretFields | undefined {
  if (all.includes(true)) return true;
  const names = new Set(all.flatMap((each) => (typeof each === 'object' ? each : [])));
  return names.size > 0 ? [...names] : undefined;
}

export function secretsOfTool({ secret, input }: ToolDefinition): SecretFields {
  if (secret !== true) return secret.map((path) => path.split('.').at(-1)!.toLowerCase());
  const { shape, catchall } = (input?._zod.def ?? {}) as Partial<ZodObject['def']>;
  const listsAllFields = shape && (!catchall || catchall._zod.def.type === 'never');
  return listsAllFields ? Object.keys(shape).map((name) => name.toLowerCase()) : true;
}

export const isSecret = (secrets: SecretFields, name: unknown): boolean =>
  secrets === true || (typeof name === 'string' && secrets.includes(name.toLowerCase()));

/** The part of an event that may hold secrets: all but its type and, for a CloudEvent, the standard attributes. */
export function payloadOf(event: unknown): Fields {
  if (!isFields(event)) return { event };
  const { type, ...fields } = event;
  if (!('specversion' in event)) return fields;
  return { ...extensionsOf(event), ...('data' in event && { data: event.data }) };
}

/** Every field at any depth. It does not recurse, because a failed turn's values may be circular or very deep. */
function* fieldsIn(root: unknown): Generator<[name: unknown, value: unknown, holder: object]> {
  const holders = new Set([root]);
  for (const holder of holders) {
    if (typeof holder !== 'object' || holder === null || ArrayBuffer.isView(holder) || addressOf(holder)) continue;
    const fields = types.isMap(holder) || types.isSet(holder) ? [...holder.entries()] : Object.entries(holder);
    for (const [name, value] of fields) {
      yield [types.isSet(holder) ? undefined : name, value, holder];
      if (typeof value === 'object') holders.add(value);
    }
  }
}

const secretFieldsIn = (secrets: SecretFields, value: unknown) =>
  [...fieldsIn(value)].filter(([name, item]) => item !== undefined && isSecret(secrets, name));

/** Redacts the secret fields in place, and returns what they held. */
export function hideSecrets(secrets: SecretFields, value: object): unknown[] {
  const found = secrets === true ? [] : secretFieldsIn(secrets, value);
  if (secrets === true) for (const [name, item] of Object.entries(value)) found.push([name, item, value]);
  for (const [name, , holder] of found) {
    if (types.isMap(holder)) holder.set(name, REDACTED);
    else Reflect.set(holder, name as string, REDACTED);
  }
  return found.map(([, item]) => item);
}

/** Every string and number in these values, as text. */
export function textsIn(values: readonly unknown[]): string[] {
  const isText = (value: unknown): boolean => ['string', 'number', 'bigint'].includes(typeof value);
  return [...fieldsIn(values)].flatMap(([, value]) => (isText(value) ? String(value) : []));
}

/** Returns a function that takes every string and number in these values out of a text. */
export const scrubberOfValues = (values: readonly unknown[]): ((text: string) => string) => scrubber(textsIn(values));

/** Returns a function that takes the values of the secret fields in `holders` out of a text. It changes no holder. */
export function scrubberOfFields(secrets: SecretFields, holders: () => unknown[]): (text: string) => string {
  try {
    return scrubberOfValues(secretFieldsIn(secrets, holders()).map(([, value]) => value));
  } catch {
    // A getter of the user's threw, so it is not known what the text must not say.
    return () => REDACTED;
  }
}
