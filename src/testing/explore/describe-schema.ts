// JSON Schema has no words for a Date, a BigInt, a Map or a Set, which a sent event and an input can carry.
import { type core, toJSONSchema } from 'zod';
import type { Schema } from '../samples/sample-value.js';
import type { Dice } from './dice.js';

/** `least` and `most` are digits, and for a Date its milliseconds. */
type Native =
  | { kind: 'date' | 'bigint'; least?: string; most?: string }
  | { kind: 'map' | 'set'; parts: Schema[]; least?: string; most?: string };

const MAX_NESTING = 3;
const DAY_MS = 86_400_000n;

function boundsOf(schema: core.$ZodType): { least?: string; most?: string } {
  const bounds: { least?: string; most?: string } = {};
  for (const check of schema._zod.def.checks ?? []) {
    const { def } = (check as core.$ZodChecks)._zod;
    if (def.check === 'greater_than') bounds.least = `${BigInt(def.value.valueOf()) + BigInt(!def.inclusive)}`;
    else if (def.check === 'less_than') bounds.most = `${BigInt(def.value.valueOf()) - BigInt(!def.inclusive)}`;
    else if (def.check === 'min_size') bounds.least = `${def.minimum}`;
    else if (def.check === 'max_size') bounds.most = `${def.maximum}`;
    else if (def.check === 'size_equals') bounds.least = bounds.most = `${def.size}`;
  }
  return bounds;
}

function nativeOf(schema: core.$ZodTypes, nesting: number): Native | undefined {
  const { def } = schema._zod;
  if (def.type === 'date' || def.type === 'bigint') return { kind: def.type, ...boundsOf(schema) };
  if (def.type !== 'map' && def.type !== 'set') return undefined;
  if (nesting === MAX_NESTING) return { kind: def.type, parts: [], most: '0' };
  const parts = def.type === 'map' ? [def.keyType, def.valueType] : [def.valueType];
  return { kind: def.type, parts: parts.map((part) => describeSchema(part, nesting + 1)), ...boundsOf(schema) };
}

/** What a schema accepts, as JSON Schema in which such a part has the keyword `native`. */
export function describeSchema(schema: core.$ZodType, nesting = 0): Schema {
  try {
    return toJSONSchema(schema, {
      io: 'input',
      unrepresentable: 'any',
      override({ zodSchema, jsonSchema }) {
        const native = nativeOf(zodSchema, nesting);
        if (native) jsonSchema.native = native;
      },
    });
  } catch {
    // It cannot be described, but it still checks what is tried.
    return {};
  }
}

function between({ least, most }: Native, usual: bigint, span: bigint, dice: Dice): bigint {
  const fits = (value: bigint) => value >= BigInt(least ?? value) && value <= BigInt(most ?? value);
  const step = (span * BigInt(dice.integer(0, 100))) / 100n;
  const ends = [least, most].flatMap((end) => (end === undefined ? [] : BigInt(end)));
  const near = [usual + step, ...ends.flatMap((end) => [end, end + step, end - step])].filter(fits);
  return near.length > 0 ? dice.pick(near) : usual;
}

/** A value for a part that has `native`. Dates lie around `now`. */
export function sampleNative(schema: Schema, dice: Dice, now: number, sample: (part: Schema) => unknown): unknown {
  const native = schema.native as Native;
  if ('parts' in native) {
    const length = Number(between(native, 0n, 3n, dice));
    const entries = Array.from({ length }, () => native.parts.map(sample));
    return native.kind === 'map' ? new Map(entries as [unknown, unknown][]) : new Set(entries.map(([item]) => item));
  }
  if (native.kind === 'date') return new Date(Number(between(native, BigInt(now) - DAY_MS, 2n * DAY_MS, dice)));
  // From JSON, only an integer beyond 2^53 arrives as a BigInt.
  return between(native, dice.chance(0.2) ? 2n ** 53n + 1n : 0n, 100n, dice);
}
