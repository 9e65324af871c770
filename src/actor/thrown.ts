// What a `plain` agent's promise or callback threw, on its way from the host to the machine.
import { createHash } from 'node:crypto';
import { types } from 'node:util';
import { messageOf } from '../base/errors.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue, toJsonValue } from '../event/encode-value.js';

/** The thrown value as `encodeValue` text, with each error or other class instance in it as an {@link Instance}. */
export type Thrown = string;

const INSTANCE = 'callboard.instance';

interface Instance {
  /** The ids of its class and of all its superclasses. */
  [INSTANCE]: string[];
  isError: boolean;
  fields: Record<string, unknown>;
  /** Its fields that are not enumerable, and what its getters gave. */
  hidden: Record<string, unknown>;
}

const MAX_BYTES = 256 * 1024;
const MAX_DEPTH = 8;

/** Two classes may share a name, so the id includes a hash of the source code. */
const classId = (made: { name: string }): string =>
  `${made.name} ${createHash('sha256').update(String(made)).digest('base64url').slice(0, 8)}`;

/** Whatever cannot be stored, such as a socket in a client library's error, is left out. The rest is still useful. */
export function describeThrown(thrown: unknown): Thrown {
  for (let depth = MAX_DEPTH; depth > 0; depth >>= 1) {
    const text = encodeValue(describe(thrown, depth, new Set(), true), 'error');
    if (text.length <= MAX_BYTES) return text;
  }
  return encodeValue(new Error(messageOf(thrown).slice(0, 4096)), 'error');
}

/** An unstorable instance that is not an error is described only if `wanted`: it was thrown, or is a `cause`. */
function describe(value: unknown, depth: number, above: ReadonlySet<unknown>, wanted = false): unknown {
  if (typeof value === 'function' || typeof value === 'symbol') return undefined;
  if (typeof value !== 'object' || value === null) return value;
  if (depth === 0 || above.has(value)) return undefined;
  const inner = new Set(above).add(value);
  if (Array.isArray(value)) return value.map((item) => describe(item, depth - 1, inner));
  const read = (names: string[]): Record<string, unknown> => {
    const entries = names.map((name) => [name, describe(fieldOf(value, name), depth - 1, inner, name === 'cause')]);
    return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
  };
  const prototypes: object[] = [];
  for (let at = Object.getPrototypeOf(value); at && at !== Object.prototype; at = Object.getPrototypeOf(at)) {
    prototypes.push(at);
  }
  const own = Object.keys(value);
  if (prototypes.every(({ constructor: made }) => made.name === 'Object')) return read(own);
  const isError = types.isNativeError(value) || value instanceof Error;
  if (!isError && isStorable(value)) return value;
  if (!isError && !wanted) return undefined;
  const names = [value, ...prototypes].flatMap((holder) => Object.getOwnPropertyNames(holder));
  const hidden = [...new Set(names)].filter((name) => !own.includes(name) && name !== '__proto__');
  const classes = prototypes.map(({ constructor: made }) => classId(made));
  return { [INSTANCE]: classes, isError, fields: read(own), hidden: read(hidden) } satisfies Instance;
}

function fieldOf(value: object, name: string): unknown {
  try {
    return Reflect.get(value, name);
  } catch {
    return undefined;
  }
}

function isStorable(value: object): boolean {
  try {
    return toJsonValue(value, '') !== undefined;
  } catch {
    return false;
  }
}

const BUILT_IN = [AggregateError, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** Rebuilds a thrown value, and fills `classesOf` with the class ids of each instance in it. */
export function reviveThrown(thrown: Thrown, classesOf = new Map<unknown, string[]>()): unknown {
  function revive(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(revive);
    if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype) return value;
    if (!(INSTANCE in value))
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, revive(item)]));
    const { [INSTANCE]: classes, isError, fields, hidden } = value as Instance;
    const is = ({ name }: { name: string }): boolean => classes.some((id) => id.startsWith(`${name} `));
    let made: object = {};
    if (isError)
      made = is(DOMException) ? new DOMException() : Reflect.construct(Error, [], BUILT_IN.find(is) ?? Error);
    for (const [name, item] of [...Object.entries(hidden), ...Object.entries(fields)]) {
      // A context stores only an error's enumerable and standard fields, so those that were enumerable must stay so.
      const enumerable = !isError || Object.hasOwn(fields, name);
      Object.defineProperty(made, name, { value: revive(item), enumerable, writable: true, configurable: true });
    }
    classesOf.set(made, classes);
    return made;
  }
  return revive(decodeValue(thrown));
}

/**
 * Runs a turn with the thrown value. A class cannot cross threads or survive a restart, yet machines branch on
 * `event.error instanceof NotFound`. Every error class inherits `Symbol.hasInstance` from `Error`, so for this turn it
 * is replaced by a test that recognises an error by its recorded classes, and restores its prototype.
 */
export function withThrown(thrown: Thrown, turn: (thrown: unknown) => void): void {
  const classesOf = new Map<unknown, string[]>();
  const value = reviveThrown(thrown, classesOf);
  const ownClass = ([error, [id]]: [unknown, string[]]): boolean => id !== classId((error as object).constructor);
  if (![...classesOf].some(ownClass) || Object.hasOwn(Error, Symbol.hasInstance)) {
    turn(value);
    return;
  }
  function hasInstance(this: ErrorConstructor, candidate: unknown): boolean {
    if (Function.prototype[Symbol.hasInstance].call(this, candidate)) return true;
    if (!classesOf.get(candidate)?.includes(classId(this))) return false;
    Object.setPrototypeOf(candidate, this.prototype);
    return true;
  }
  Object.defineProperty(Error, Symbol.hasInstance, { value: hasInstance, configurable: true });
  try {
    turn(value);
  } finally {
    Reflect.deleteProperty(Error, Symbol.hasInstance);
  }
}
