import { quote } from '../../base/errors.js';

/** OPA's WebAssembly parser recurses on a small stack that nothing guards. */
const MAX_DEPTH = 128;
const MAX_LENGTH = 32 * 2 ** 20;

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
