import { type RefAddress, refAsJson } from './actor-ref.js';
import { asDecodedBin } from './body.js';
import { QuickReader } from './json-quick.js';

/** Finds what an actor reference refers to. */
export type FindRef = (...address: RefAddress) => unknown;

/** Away from its actor a reference is only a name. */
export const nameOfRef: FindRef = (_number, id) => refAsJson(id);

/** The value that `encodeValue` wrote. */
export function decodeValue<Value = unknown>(text: string, findRef = nameOfRef): Value {
  const parsed: unknown = JSON.parse(text);
  return (text.includes('{"$":') ? revive(parsed, findRef) : parsed) as Value;
}

const untagged = new QuickReader('$');

/** The same, from the text's bytes. */
export function decodeValueIn<Value = unknown>(buffer: Buffer, start: number, end: number): Value {
  return (untagged.read(buffer, start, end) as Value) ?? decodeValue(buffer.toString('utf8', start, end));
}

function revive(value: unknown, findRef: FindRef): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const object = value as Record<string, unknown>;
  if (object.$ === 'Actor') return findRef(...(object.v as RefAddress));
  if (typeof object.$ === 'string') return reviveTagged(object.$, revive(object.v, findRef));
  for (const key in object) object[key] = revive(object[key], findRef);
  return object;
}

export const VIEWS: Record<string, new (buffer: ArrayBuffer) => ArrayBufferView> = {
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
  DataView,
};

function reviveTagged(kind: string, content: unknown): unknown {
  switch (kind) {
    case 'undefined':
      return undefined;
    case 'number':
      return Number(content);
    case 'bigint':
      return BigInt(content as string);
    case 'Object':
      return Object.fromEntries(content as [string, unknown][]);
    case 'Dictionary':
      return Object.assign(Object.create(null), content);
    case 'Date':
      return new Date(content as number);
    case 'RegExp':
      return new RegExp(...(content as [string, string]));
    case 'Set':
      return new Set(content as unknown[]);
    case 'Map':
      return new Map(content as [unknown, unknown][]);
    case 'Error':
      return reviveError(content as Record<string, unknown>);
    case 'Buffer':
      return Buffer.from(content as string, 'base64');
  }
  const { buffer } = new Uint8Array(Buffer.from(content as string, 'base64'));
  if (kind === 'bin') return asDecodedBin(new Uint8Array(buffer));
  return kind === 'ArrayBuffer' ? buffer : new VIEWS[kind]!(buffer);
}

const ERROR_CLASSES = [AggregateError, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

function reviveError(fields: Record<string, unknown>): Error {
  const ErrorClass = ERROR_CLASSES.find(({ name }) => name === fields.name) ?? Error;
  const error: Error = Reflect.construct(Error, [], ErrorClass);
  for (const [key, value] of Object.entries(fields)) {
    const enumerable = !['name', 'message', 'stack', 'cause'].includes(key);
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  }
  return error;
}
