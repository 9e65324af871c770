import { Random } from '../samples/random.js';
import { matches, sampleText } from '../samples/sample-text.js';
import { type Schema, sampleValue } from '../samples/sample-value.js';
import { sampleNative } from './describe-schema.js';
import type { Dice } from './dice.js';
import type { Choices } from './world.js';

const FEW_TEXTS = 3;

/** The ends of a range, and the numbers at which code tends to turn. */
function edgesOf({ minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum }: Schema): number[] {
  const low = typeof exclusiveMinimum === 'number' ? exclusiveMinimum + 1 : minimum;
  const high = typeof exclusiveMaximum === 'number' ? exclusiveMaximum - 1 : maximum;
  return [low, high, 0, 1, 2, -1, 1000, 1_000_000].filter(
    (edge) => edge >= low && edge <= high && Math.abs(edge) < Number.MAX_SAFE_INTEGER,
  );
}

/**
 * Data that is likely to fit. Texts come from a few, so that events can name the same thing. `widely` drops such
 * leanings, for a schema that has refused what they gave.
 */
export function sampleData(
  schema: Schema,
  source: { values: Record<string, Choices>; keys: Choices; startTime: number },
  dice: Dice,
  widely: boolean,
): unknown {
  const { values, keys, startTime } = source;
  const native = (part: Schema) =>
    sampleNative(part, dice, startTime, (each) => sampleData(each, source, dice, widely));
  const field = (name: string) =>
    Object.hasOwn(values, name) ? { value: dice.choose(values[name]!, widely) } : undefined;
  if (widely) return sampleValue(schema, dice, { field, native });
  return sampleValue(schema, dice, {
    field,
    native,
    text(part) {
      const { format, pattern, minLength = 0, maxLength = Infinity } = part;
      const key = dice.chance(0.05) ? '' : String(dice.choose(keys) ?? '');
      const fits = !format && key.length >= minLength && key.length <= maxLength;
      if (fits && (!pattern || matches(pattern, key))) return key;
      return sampleText(part, new Random(dice.integer(1, FEW_TEXTS)));
    },
    number(part, usual) {
      const edges = edgesOf(part);
      if (edges.length > 0 && dice.chance(0.4)) return dice.pick(edges);
      return Number.isInteger(usual) || dice.chance(0.2) ? usual : Number(usual.toPrecision(2));
    },
  });
}

/** The names of a schema's fields, at every depth. */
export function fieldsOf(schema: unknown): string[] {
  if (typeof schema !== 'object' || schema === null) return [];
  return [...Object.keys((schema as Schema).properties ?? {}), ...Object.values(schema).flatMap(fieldsOf)];
}
