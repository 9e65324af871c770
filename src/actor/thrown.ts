// What a `plain` agent's promise or callback threw, on its way from the host to the machine.
import { types } from 'node:util';
import { messageOf } from '../errors.js';
import { decodeValue } from '../value/decode-value.js';
import { encodeValue, toJsonValue } from '../value/encode-value.js';

export interface Thrown {
  /** As `encodeValue` text. */
  text: string;
  /** If it is an error: the names of its class and of those that it extends. */
  classes: string[];
}

const MAX_BYTES = 256 * 1024;
const MAX_DEPTH = 8;

/** A client library's error may hold its socket. Whatever cannot be stored is left out, since the rest still tells. */
export function describeThrown(thrown: unknown): Thrown {
  const classes: string[] = [];
  for (let at = thrown instanceof Error && Object.getPrototypeOf(thrown); at; at = Object.getPrototypeOf(at)) {
    classes.push(String(at.constructor?.name));
  }
  for (let depth = MAX_DEPTH; depth > 0; depth >>= 1) {
    try {
      const text = encodeValue(storable(thrown, depth, new Set()), 'error');
      if (text.length <= MAX_BYTES) return { text, classes };
    } catch {
      // A getter threw. One that lies deep is not reached in the next round.
    }
  }
  return { text: encodeValue(new Error(messageOf(thrown).slice(0, 4096)), 'error'), classes };
}

function storable(value: unknown, depth: number, seen: Set<unknown>): unknown {
  try {
    toJsonValue(value, '');
    return value;
  } catch {
    if (typeof value !== 'object' || value === null || depth === 0 || seen.has(value)) return undefined;
  }
  seen.add(value);
  if (Array.isArray(value)) return value.map((item) => storable(item, depth - 1, seen));
  const isError = types.isNativeError(value) || value instanceof Error;
  if (!isError && seen.size > 1 && Object.getPrototypeOf(value) !== Object.prototype) return undefined;
  const copy = (isError ? new Error() : {}) as Record<string, unknown>;
  const names = isError ? ['name', 'message', 'stack', 'cause', 'code', ...Object.keys(value)] : Object.keys(value);
  for (const name of names) {
    const item = storable((value as Record<string, unknown>)[name], depth - 1, seen);
    if (item !== undefined && name !== '__proto__') copy[name] = item;
  }
  return copy;
}

/**
 * Runs a turn with the thrown value. No class can cross threads or a restart, yet machines choose their way with
 * `event.error instanceof NotFound`. Every error class inherits that test from `Error`, so for this one turn it also
 * accepts the error by its class's name, and gives it back its class.
 */
export function withThrown({ text, classes }: Thrown, turn: (thrown: unknown) => void): void {
  const thrown = decodeValue(text);
  if (
    !(thrown instanceof Error) ||
    thrown.constructor.name === classes[0] ||
    Object.hasOwn(Error, Symbol.hasInstance)
  ) {
    turn(thrown);
    return;
  }
  function hasInstance(this: ErrorConstructor, value: unknown): boolean {
    if (Function.prototype[Symbol.hasInstance].call(this, value)) return true;
    if (value !== thrown || !classes.includes(this.name)) return false;
    Object.setPrototypeOf(thrown, this.prototype);
    return true;
  }
  Object.defineProperty(Error, Symbol.hasInstance, { value: hasInstance, configurable: true });
  try {
    turn(thrown);
  } finally {
    Reflect.deleteProperty(Error, Symbol.hasInstance);
  }
}
