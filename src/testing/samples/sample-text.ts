import type { core } from 'zod';
import { loadDependency } from '../../base/lazy.js';
import { MAX_EVENT_BYTES } from '../../event/limits.js';
import type { Random } from './random.js';

/** The package's own types give it a default export, which it lacks. */
interface RandExp {
  max: number;
  randInt(least: number, most: number): number;
  gen(): string;
}

const MAX_REPEATS = 8;
const YEAR_MS = 365 * 86_400_000;

const instant = (random: Random): string => new Date(Date.UTC(2030, 0) + random.integer(0, YEAR_MS)).toISOString();
const hex = (random: Random, length: number): string => random.word(length, '0123456789abcdef');
const ipv6 = (random: Random): string => `2001:db8::${hex(random, 4)}`;

/** Formats that have no pattern, or whose pattern gives text like none that a producer sends. */
const FORMATS: Record<string, (random: Random) => string> = {
  'date-time': instant,
  date: (random) => instant(random).slice(0, 10),
  duration: (random) => `PT${random.integer(1, 59)}M`,
  email: (random) => `${random.word(6)}@example.com`,
  hostname: (random) => `${random.word(6)}.example.com`,
  uri: (random) => `https://example.com/${random.word(6)}`,
  uuid: (random) => `${hex(random, 8)}-${hex(random, 4)}-4${hex(random, 3)}-a${hex(random, 3)}-${hex(random, 12)}`,
  ipv6,
  base64: (random) => btoa(random.word(12)),
  cidrv6: (random) => `${ipv6(random)}/128`,
  emoji: (random) => String.fromCodePoint(random.integer(0x1f600, 0x1f637)),
};

const checks = new Map<string, RegExp>();
const makers = new Map<string, RandExp>();

export function matches(source: string, text: string): boolean {
  // JSON Schema drops a pattern's flags.
  if (!checks.has(source)) checks.set(source, new RegExp(source, source.includes('\\p{') ? 'u' : ''));
  return checks.get(source)!.test(text);
}

function makerOf(source: string): RandExp {
  if (!makers.has(source)) makers.set(source, new (loadDependency<new (source: string) => RandExp>('randexp'))(source));
  return makers.get(source)!;
}

/** A string that is likely to fit. */
export function sampleText(schema: core.JSONSchema.JSONSchema, random: Random): string {
  const { format = '', minLength = 0, maxLength = Infinity } = schema;
  if (minLength > MAX_EVENT_BYTES) throw new Error('it asks for text that is too long for an event');
  const sources = [schema, ...(schema.allOf ?? [])].flatMap(({ pattern }) => pattern ?? []);
  const length = Math.min(Math.max(random.integer(4, 12), minLength), maxLength);
  const plain = Object.hasOwn(FORMATS, format) ? FORMATS[format]!(random) : random.word(length);
  const unmet = sources.filter((source) => !matches(source, plain));
  if (unmet.length === 0) return plain;
  // Several patterns are mostly a start, a middle and an end, which one text after another satisfies.
  const place = (source: string): number => Number(source.endsWith('$')) - Number(source.startsWith('^'));
  const parts = unmet
    .sort((a, b) => place(a) - place(b))
    .map((source) => {
      const maker = makerOf(source);
      maker.randInt = (least, most) => random.integer(least, most);
      maker.max = Math.max(MAX_REPEATS, 2 * minLength);
      return maker.gen();
    });
  return parts.join('');
}
