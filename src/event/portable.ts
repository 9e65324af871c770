import { CallboardError } from '../base/errors.js';
import { MAX_DEPTH } from './limits.js';
import { causeOf, describe, invalidData, kindOf } from './refusal.js';
import type { Fields } from './values.js';

/** Thrown from deep in a value. It gathers its path on the way out, so that good data pays nothing for paths. */
class Unportable {
  readonly path: (string | number)[] = [];
  readonly what: string;

  constructor(what: string) {
    this.what = what;
  }
}

const MIN_INT64 = -(2n ** 63n);
const MAX_UINT64 = 2n ** 64n - 1n;
const MAX_PATH_STEPS = 12;

/** Throws if `JSON.stringify` would change or drop part of the data without a word. */
export function checkJsonData(data: unknown): void {
  try {
    checkJson(data, MAX_DEPTH);
  } catch (thrown) {
    throw explain(thrown, 'JSON');
  }
}

/** The data in the only types that msgpackr writes as standard MessagePack. */
export function toMsgpackData(data: unknown): unknown {
  try {
    return toMsgpack(data, MAX_DEPTH);
  } catch (thrown) {
    throw explain(thrown, 'MessagePack');
  }
}

function checkJson(given: unknown, levelsLeft: number): void {
  const value = typeof given === 'object' && given !== null ? viaToJson(given) : given;
  if (typeof value === 'string' || typeof value === 'boolean' || value === null || Number.isFinite(value)) return;
  if (typeof value === 'bigint' && Number.isFinite(Number(value))) return;
  checkContainer(value, levelsLeft);
  let key: string | number = 0;
  try {
    if (Array.isArray(value)) {
      for (key = 0; key < value.length; key++) checkJson(value[key], levelsLeft - 1);
    } else {
      for (key in value) {
        const member = value[key];
        if (member !== undefined && typeof member !== 'string' && Object.hasOwn(value, key)) {
          checkJson(member, levelsLeft - 1);
        }
      }
    }
  } catch (thrown) {
    throw within(key, thrown);
  }
}

function toMsgpack(given: unknown, levelsLeft: number): unknown {
  const value = typeof given === 'object' && given !== null ? viaToJson(given) : given;
  if (typeof value === 'string') return wellFormed(value);
  if (typeof value === 'boolean' || value === null || value instanceof Uint8Array) return value;
  // msgpackr writes a number beyond 32 bits as a float, which typed languages will not read into an integer.
  if (typeof value === 'number') return (value | 0) !== value && Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === 'bigint' && value >= MIN_INT64 && value <= MAX_UINT64) return value;
  checkContainer(value, levelsLeft);
  let key: string | number = 0;
  try {
    if (Array.isArray(value)) {
      const items: unknown[] = [];
      for (key = 0; key < value.length; key++) items.push(toMsgpack(value[key], levelsLeft - 1));
      return items;
    }
    // In an object, msgpackr would act on keys named `constructor` or `toJSON`.
    const map = new Map<string, unknown>();
    for (key of Object.keys(value)) {
      if (value[key] !== undefined) map.set(wellFormed(key), toMsgpack(value[key], levelsLeft - 1));
    }
    return map;
  } catch (thrown) {
    throw within(key, thrown);
  }
}

function viaToJson(value: { toJSON?: unknown }): unknown {
  if (typeof value.toJSON !== 'function' || value instanceof Uint8Array) return value;
  if (value instanceof Date && Number.isNaN(value.getTime())) throw new Unportable('an invalid Date');
  return value.toJSON();
}

function checkContainer(value: unknown, levelsLeft: number): asserts value is Fields | unknown[] {
  if (!Array.isArray(value) && Object.prototype.toString.call(value) !== '[object Object]') {
    throw new Unportable(kindOf(value));
  }
  if (levelsLeft === 0) {
    const message = `data contains itself, or nests deeper than the limit of ${MAX_DEPTH} levels. Flatten it.`;
    throw new CallboardError('LIMIT_EXCEEDED', message);
  }
}

function wellFormed(text: string): string {
  if (!text.isWellFormed()) throw new Unportable('a string with half a surrogate pair');
  return text;
}

function within(key: string | number, thrown: unknown): unknown {
  if (thrown instanceof Unportable) thrown.path.unshift(key);
  return thrown;
}

function explain(thrown: unknown, format: string): CallboardError {
  if (thrown instanceof CallboardError) return thrown;
  if (!(thrown instanceof Unportable)) {
    return new CallboardError('INVALID_DATA', `reading data threw: ${causeOf(thrown)}`, { cause: thrown });
  }
  const steps = thrown.path.map((key) => (/^[A-Za-z_]\w{0,40}$/.test(String(key)) ? `.${key}` : `[${describe(key)}]`));
  const path = steps.slice(0, MAX_PATH_STEPS).join('') + (steps.length > MAX_PATH_STEPS ? '...' : '');
  return invalidData(`data${path} is ${thrown.what}, which ${format} cannot carry. Convert it to a plain value.`);
}
