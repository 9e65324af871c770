import { CallboardError, messageOf, quote } from '../base/errors.js';

/** The part of a message that a parser is reading, which decides the code of its errors. */
export type Part = 'event' | 'data';

const MAX_CAUSE_CHARACTERS = 200;

export function invalidEvent(message: string): CallboardError {
  return new CallboardError('INVALID_EVENT', message);
}

export function invalidData(message: string): CallboardError {
  return new CallboardError('INVALID_DATA', message);
}

export function malformed(part: Part, format: string, cause: string): CallboardError {
  const message = `is not valid ${format}: ${cause}`;
  return part === 'event' ? invalidEvent(`the event ${message}`) : invalidData(`data ${message}`);
}

/** Names the batch member that an error is about. */
export function inBatch(index: number, thrown: unknown): unknown {
  if (!(thrown instanceof CallboardError)) return thrown;
  return new CallboardError(thrown.code, `batch member at index ${index}: ${thrown.message}`, { cause: thrown });
}

/** Quotes a simple value, and names only the kind of any other, so that an event's content stays out of the log. */
export function describe(value: unknown): string {
  if (typeof value === 'function' || typeof value === 'symbol') return `a ${typeof value}`;
  if (typeof value === 'bigint') return `the BigInt ${quote(value).replace(/n$/, '')}`;
  if (typeof value !== 'object' || value === null) return quote(value);
  if (Array.isArray(value)) return 'an array';
  if (value instanceof Uint8Array) return 'bytes';
  const tag = Object.prototype.toString.call(value).slice('[object '.length, -1);
  return tag === 'Object' ? 'an object' : `an object of class ${tag}`;
}

/** A library's error message, escaped like a user's value because it often repeats part of the input. */
export function causeOf(thrown: unknown): string {
  return JSON.stringify(shorten(messageOf(thrown), MAX_CAUSE_CHARACTERS))
    .slice(1, -1)
    .replaceAll('\\"', '"');
}

function shorten(text: string, maxCharacters: number): string {
  return text.length > maxCharacters ? `${text.slice(0, maxCharacters)}...` : text;
}
