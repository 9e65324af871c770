import { types } from 'node:util';
import { CallboardError } from '../base/errors.js';
import { addressOf } from './actor-ref.js';
import { isEncodedBody } from './body.js';
import { VIEWS } from './decode-value.js';

export const MAX_VALUE_DEPTH = 256;

/** Raised at the bad value; each level adds its step to the path on the way out, so the good case builds no path. */
class Unstorable {
  readonly path: string[] = [];
  constructor(readonly what: string) {}
}

/**
 * A value as one line of JSON. What JSON lacks is written as `{"$": kind, "v": content}`, so `decodeValue` gives back an
 * equal value. Throws `UNSTORABLE_VALUE`, with a path that begins at `name`, for what it could not give back.
 */
export function encodeValue(value: unknown, name: string): string {
  return JSON.stringify(toJsonValue(value, name));
}

/** As `encodeValue`, short of the text. Plain JSON comes back as it is, without a copy. */
export function toJsonValue(value: unknown, name: string): unknown {
  try {
    return prepare(value, 0);
  } catch (error) {
    if (!(error instanceof Unstorable)) throw error;
    const path = error.path.reverse().slice(0, 12).join('') + (error.path.length > 12 ? '…' : '');
    throw new CallboardError(
      'UNSTORABLE_VALUE',
      `${name}${path} is ${error.what}, which cannot be stored. Use JSON values, undefined, Date, Map, Set, BigInt, ` +
        'RegExp, Error or typed arrays.',
    );
  }
}

const tagged = (kind: string, content?: unknown): object => ({ $: kind, v: content });

/** Whether JSON has this value as it is, with nothing inside it to look at. */
function isPlainScalar(value: unknown): value is string | number | boolean | null {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  return typeof value === 'string' || typeof value === 'boolean' || value === null;
}

function prepare(value: unknown, depth: number): unknown {
  if (isPlainScalar(value)) return value;
  if (typeof value === 'number') return tagged('number', Object.is(value, -0) ? '-0' : String(value));
  if (typeof value === 'object') {
    if (depth >= MAX_VALUE_DEPTH) throw new Unstorable(`circular, or nested more than ${MAX_VALUE_DEPTH} deep`);
    const prototype = Object.getPrototypeOf(value);
    if (prototype === Object.prototype) return prepareObject(value as Record<string, unknown>, depth + 1);
    if (prototype === Array.prototype) return prepareArray(value as unknown[], depth + 1);
    return prepareInstance(value, prototype, depth + 1);
  }
  if (value === undefined) return tagged('undefined');
  if (typeof value === 'bigint') return tagged('bigint', String(value));
  throw new Unstorable(`a ${typeof value}`);
}

function within(error: unknown, step: string | number): unknown {
  if (error instanceof Unstorable) error.path.push(typeof step === 'number' ? `[${step}]` : `.${step}`);
  return error;
}

function prepareObject(object: Record<string, unknown>, depth: number): unknown {
  if (Object.getOwnPropertySymbols(object).length > 0) throw new Unstorable('an object with a symbol for a key');
  let result = object;
  let key = '';
  let looksTagged = false;
  try {
    for (key in object) {
      const value = object[key];
      if (key === '$') looksTagged = true;
      if (isPlainScalar(value)) continue;
      const prepared = prepare(value, depth);
      if (prepared === value) continue;
      if (result === object) result = { ...object };
      result[key] = prepared;
    }
  } catch (error) {
    throw within(error, key);
  }
  return looksTagged ? tagged('Object', Object.entries(result)) : result;
}

function prepareArray(array: unknown[], depth: number): unknown[] {
  let result = array;
  let index = 0;
  try {
    for (; index < array.length; index++) {
      const prepared = prepare(array[index], depth);
      if (prepared === array[index]) continue;
      if (result === array) result = array.slice();
      result[index] = prepared;
    }
  } catch (error) {
    throw within(error, index);
  }
  return result;
}

// Classes are told by name, because a test runner's sandbox has its own Object, Map and Date.
function prepareInstance(value: object, prototype: object | null, depth: number): unknown {
  if (prototype === null) return tagged('Dictionary', prepareObject({ ...value }, depth));
  const address = addressOf(value);
  if (address) return tagged('Actor', address);
  const name: string = prototype.constructor?.name ?? '';
  if (name === 'Object' && Object.getPrototypeOf(prototype) === null) return prepareObject({ ...value }, depth);
  if (name === 'Array' && Array.isArray(value)) return prepareArray(value, depth);
  if (name === 'Date' && types.isDate(value)) return tagged(name, prepare(value.getTime(), depth));
  if (name === 'RegExp' && types.isRegExp(value)) return tagged(name, [value.source, value.flags]);
  if (name === 'Set' && types.isSet(value)) return tagged(name, prepareArray([...value], depth));
  if (name === 'Map' && types.isMap(value)) {
    return tagged(
      name,
      Array.from(value, ([key, item]) => {
        try {
          return [prepare(key, depth), prepare(item, depth)];
        } catch (error) {
          throw within(error, `get(${typeof key === 'string' ? JSON.stringify(key) : '…'})`);
        }
      }),
    );
  }
  if (types.isNativeError(value) || value instanceof DOMException) {
    const fields = { ...value, name: value.name, message: value.message, stack: value.stack };
    if ('errors' in value) Object.assign(fields, { errors: value.errors });
    return tagged('Error', prepareObject('cause' in value ? { ...fields, cause: value.cause } : fields, depth));
  }
  if (name === 'ArrayBuffer' && types.isArrayBuffer(value)) return tagged(name, Buffer.from(value).toString('base64'));
  if (ArrayBuffer.isView(value) && (name === 'Buffer' || Object.hasOwn(VIEWS, name))) {
    const kind = value instanceof Uint8Array && !isEncodedBody(value) ? 'bin' : name;
    return tagged(kind, Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('base64'));
  }
  throw new Unstorable(`an instance of ${name || 'an unnamed class'}`);
}

/** The numbers of the members that an encoded value refers to. In a string, the quotes would be escaped. */
export function refsIn(text: string): number[] {
  if (!text.includes('{"$":"Actor"')) return [];
  return Array.from(text.matchAll(/\{"\$":"Actor","v":\[(\d+),/g), (match) => Number(match[1]));
}
