import type { core } from 'zod';
import type { Random } from './random.js';
import { sampleText } from './sample-text.js';

/** Enough to pass a refinement that takes one value in a few hundred. */
export const MAX_TRIES = 2000;

export type Schema = core.JSONSchema.JSONSchema;

/** From here down nothing optional is made, so that a recursive schema ends. */
const LUSH_DEPTH = 4;
const MAX_DEPTH = 32;
const MAX_PARTS = 100_000;
const USUAL_SPAN = 100;
const ANY_TYPE = ['string', 'integer', 'boolean', 'object', 'undefined'];

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Where a caller wants values of its own. */
export interface Preferences {
  /** The values of fields by name, at whatever depth. Such a field is set even if it is optional. */
  field?(name: string): { value: unknown } | undefined;
  /** For a part with the keyword `native`, which stands for a value that JSON lacks. */
  native?(schema: Schema): unknown;
  text?(schema: Schema): string;
  /** Is given a number that fits. */
  number?(schema: Schema, usual: number): number;
}

/** A value that is likely to fit. JSON Schema cannot say all that zod checks, so the caller must still ask zod. */
export function sampleValue(root: Schema, random: Random, prefer: Preferences = {}): unknown {
  let parts = 0;
  const number = (schema: Schema, step: number | undefined): number => {
    const usual = sampleNumber(schema, step, random);
    return prefer.number?.(schema, usual) ?? usual;
  };

  function sample(given: Schema | boolean | undefined, depth: number): unknown {
    if (depth > MAX_DEPTH || ++parts > MAX_PARTS) throw new Error('it nests too deeply, or asks for too many items');
    const schema = isObject(given) ? given : {};
    if (schema.$ref) return sample(root.$defs?.[schema.$ref.slice('#/$defs/'.length)] ?? root, depth + 1);
    if (schema.native && prefer.native) return prefer.native(schema);
    if ('const' in schema) return schema.const;
    if (schema.enum) return random.pick(schema.enum);
    const choices = schema.anyOf ?? schema.oneOf;
    if (choices) return sample(random.pick(choices), depth + 1);
    if (schema.allOf && !schema.type) {
      const sides = schema.allOf.map((side) => sample(side, depth + 1));
      return sides.every(isObject) ? Object.assign({}, ...sides) : random.pick(sides);
    }
    switch (random.pick([schema.type ?? ANY_TYPE].flat())) {
      case 'string':
        return prefer.text?.(schema) ?? sampleText(schema, random);
      case 'integer':
        return number(schema, schema.multipleOf ?? 1);
      case 'number':
        return number(schema, schema.multipleOf);
      case 'boolean':
        return random.fraction() < 0.5;
      case 'array':
        return sampleArray(schema, depth);
      case 'object':
        return sampleObject(schema, depth);
      case 'null':
        return null;
      default:
        return undefined;
    }
  }

  const extras = (depth: number): number => (depth < LUSH_DEPTH ? random.integer(0, 3) : 0);

  function sampleArray({ prefixItems, items, minItems = 0, maxItems = Infinity }: Schema, depth: number): unknown[] {
    if (minItems > MAX_PARTS) throw new Error('it asks for too many items');
    const least = Math.max(minItems, prefixItems?.length ?? 0);
    const length = prefixItems && !items ? least : Math.min(least + extras(depth), maxItems);
    const list: unknown[] = [];
    while (list.length < length) list.push(sample(prefixItems?.[list.length] ?? (items as Schema), depth + 1) ?? null);
    return list;
  }

  function sampleObject(schema: Schema, depth: number): object {
    const { properties = {}, required = [], propertyNames, additionalProperties } = schema;
    const own = new Map(Object.keys(properties).map((name) => [name, prefer.field?.(name)]));
    const optional = [...own.keys()].filter((name) => own.get(name) || (depth < LUSH_DEPTH && random.fraction() < 0.5));
    const free = Array.from({ length: propertyNames ? extras(depth) : 0 }, () => sample(propertyNames, depth + 1));
    const names = new Set([...required, ...optional, ...free.map(String)]);
    const fields = [...names].map((name) => [
      name,
      own.get(name) ? own.get(name)!.value : sample(properties[name] ?? additionalProperties, depth + 1),
    ]);
    return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
  }

  return sample(root, 0);
}

function sampleNumber(schema: Schema, step: number | undefined, random: Random): number {
  // zod gives an integer the bounds of its type, which say nothing about the values that it really has.
  const bound = (...given: unknown[]) =>
    given.find((value): value is number => typeof value === 'number' && Math.abs(value) < Number.MAX_SAFE_INTEGER);
  const most = bound(schema.exclusiveMaximum, schema.maximum);
  const span = USUAL_SPAN * Math.max(step ?? 1, 1);
  const low = bound(schema.exclusiveMinimum, schema.minimum) ?? (most === undefined || most > 0 ? 0 : most - span);
  const high = most ?? low + span;
  if (step === undefined) return low + random.fraction() * (high - low);
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step)];
  const multiple = random.integer(
    first + Number(first * step === schema.exclusiveMinimum),
    last - Number(last * step === schema.exclusiveMaximum),
  );
  return Number.isInteger(step) ? multiple * step : Number((multiple * step).toPrecision(15));
}
