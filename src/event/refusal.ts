import { CallboardError, messageOf, quote } from '../base/errors.js';
import { withoutJsonExcerpt } from '../base/json-fault.js';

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

/** For a name or a standard attribute: quotes a simple value, and names only the kind of any other. */
export function describe(value: unknown): string {
  if (typeof value === 'bigint') return `the BigInt ${quote(value).replace(/n$/, '')}`;
  return ['string', 'number', 'boolean'].includes(typeof value) ? quote(value) : kindOf(value);
}

/** For anything that may be data, and so may be secret: names the kind of a value, and never quotes it. */
export function kindOf(value: unknown): string {
  if (value === undefined || value === null) return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (typeof value !== 'object') return typeof value === 'bigint' ? 'a BigInt' : `a ${typeof value}`;
  if (Array.isArray(value)) return 'an array';
  if (value instanceof Uint8Array) return 'bytes';
  const tag = Object.prototype.toString.call(value).slice('[object '.length, -1);
  return tag === 'Object' ? 'an object' : `an object of class ${tag}`;
}

/** A library's error message, without V8's excerpt of the input, and escaped so that it stays on one line. */
export function causeOf(thrown: unknown): string {
  return JSON.stringify(shorten(withoutJsonExcerpt(messageOf(thrown)), MAX_CAUSE_CHARACTERS))
    .slice(1, -1)
    .replaceAll('\\"', '"');
}

function shorten(text: string, maxCharacters: number): string {
  return text.length > maxCharacters ? `${text.slice(0, maxCharacters)}...` : text;
}
