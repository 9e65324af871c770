// Other languages write 64-bit ids as JSON numbers, and `JSON.parse` would make one number of two such ids. Node 20 has
// neither a reviver that sees the source nor `JSON.rawJSON`, so the rare text that has one takes a second pass.

import { randomUUID } from 'node:crypto';
import { type Fields, setOwn } from './values.js';

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MANY_DIGITS = /\d{16}/;
const LONG_INTEGER = /^-?\d{16,}$/;

/** Whether a float would change this number's digits. What JavaScript wrote for a float never does. */
export const needsBigInt = (literal: string): boolean =>
  LONG_INTEGER.test(literal) && String(Number(literal)) !== literal;

/** `parsed`, which is what `JSON.parse` made of the text, with a `bigint` for each integer that it rounded. */
export function withExactIntegers(parsed: unknown, text: string): unknown {
  if (!MANY_DIGITS.test(text)) return parsed;
  const quoted = text.replace(STRING_OR_NUMBER, (token) => (needsBigInt(token) ? `"${token}"` : token));
  return quoted.length === text.length ? parsed : merge(parsed, JSON.parse(quoted));
}

function merge(rounded: unknown, exact: unknown): unknown {
  if (typeof rounded === 'number') return typeof exact === 'string' ? BigInt(exact) : rounded;
  if (typeof rounded !== 'object' || rounded === null) return rounded;
  for (const [key, member] of Object.entries(rounded))
    setOwn(rounded as Fields, key, merge(member, (exact as Fields)[key]));
  return rounded;
}

/** As `JSON.stringify`, but a `bigint` is written as its digits. */
export function stringifyExactly(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    const marker = randomUUID();
    const text = JSON.stringify(value, (_, member) => (typeof member === 'bigint' ? marker + member : member));
    return text.replace(new RegExp(`"${marker}(-?\\d+)"`, 'g'), '$1');
  }
}
