import { quote } from '../../base/errors.js';
import type { PolicyInput } from './decision.js';
import type { Facts } from './policy-input.js';

/** OPA's WebAssembly parser recurses on a small stack that nothing guards. */
const MAX_DEPTH = 128;
const MAX_LENGTH = 32 * 2 ** 20;
/** `plainValues` gives up at these, well inside the limits, so that `inputJson` alone enforces them. */
const PLAIN_DEPTH = 32;
const PLAIN_VALUES = 100_000;

/** What `inputJson` gives for these facts, with `recentCalls` if there is a list, and several times as fast. */
export function factsJson(facts: Facts, recentCalls?: PolicyInput['recentCalls']): string {
  // The runtime made every other field, as plain JSON.
  let left = plainValues(facts.input, PLAIN_DEPTH, PLAIN_VALUES);
  if (recentCalls) for (const { input } of recentCalls) left = plainValues(input, PLAIN_DEPTH, left);
  if (left >= 0) {
    const json = JSON.stringify(facts);
    const text = recentCalls ? `${json.slice(0, -1)},"recentCalls":${JSON.stringify(recentCalls)}}` : json;
    // Half a surrogate pair comes out as such an escape, and OPA's parser aborts on it.
    if (text.length <= MAX_LENGTH && !text.includes('\\ud')) return text;
  }
  return inputJson({ ...facts, recentCalls });
}

/** Counts values off `left`. The result is negative if they run out, or if `JSON.stringify` would misrepresent one. */
function plainValues(value: unknown, depth: number, left: number): number {
  if (value === null || value === undefined || typeof value === 'string' || typeof value === 'boolean') return left - 1;
  if (typeof value !== 'object') return Number.isFinite(value) ? left - 1 : -1;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (depth === 0 || (prototype !== Object.prototype && prototype !== Array.prototype) || 'toJSON' in value) return -1;
  let rest = left - 1;
  for (const member of Array.isArray(value) ? value : Object.values(value)) {
    if (rest < 0) break;
    rest = plainValues(member, depth - 1, rest);
  }
  return rest;
}

/**
 * A policy's input as JSON. `JSON.stringify` would show the policy `{}` for a Map and `null` for NaN, and in Rego
 * `null <= 300` is true: the policy would consent to something other than what the tool gets.
 */
export function inputJson(input: unknown): string {
  const path: (string | number)[] = [];

  function refuse(what: string): never {
    throw new Error(`${quote(['input', ...path].join('.'))} ${what}`);
  }

  function write(value: unknown): string {
    if (typeof value === 'string') return JSON.stringify(value.toWellFormed());
    if (value === undefined || value === null) return 'null';
    if (typeof value === 'boolean' || typeof value === 'bigint' || Number.isFinite(value)) return String(value);
    if (typeof value !== 'object' || (value instanceof Date && Number.isNaN(value.getTime()))) {
      refuse(`is ${quote(value)}, which Rego cannot be given`);
    }
    if (path.length >= MAX_DEPTH) refuse(`contains itself, or nests deeper than the limit of ${MAX_DEPTH} levels`);
    const plain = plainForm(value);
    if (typeof plain !== 'object' || plain === null) return write(plain);

    const isList = Array.isArray(plain);
    let text = '';
    for (const key of isList ? plain.keys() : Object.keys(plain)) {
      const member = (plain as Record<string | number, unknown>)[key];
      if (member === undefined && !isList) continue;
      path.push(key);
      text += `${text && ','}${isList ? '' : `${write(key)}:`}${write(member)}`;
      if (text.length > MAX_LENGTH) refuse(`takes the input past the limit of ${MAX_LENGTH} characters`);
      path.pop();
    }
    return isList ? `[${text}]` : `{${text}}`;
  }

  return write(input);
}

function plainForm(value: object): unknown {
  if (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype) return value;
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString('base64');
  if (value instanceof DataView) return plainForm(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
  if (value instanceof Set || ArrayBuffer.isView(value)) return [...(value as Iterable<unknown>)];
  if (value instanceof Map) {
    return [...value.keys()].every((key) => typeof key === 'string') ? Object.fromEntries(value) : [...value];
  }
  if (value instanceof RegExp) return String(value);
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  return 'toJSON' in value && typeof value.toJSON === 'function' ? value.toJSON() : value;
}
