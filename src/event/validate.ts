import type { CloudEvent } from './cloud-event.js';
import { parseMediaType } from './media-type.js';
import { memoize } from './memoize.js';
import { describe, invalidEvent, kindOf } from './refusal.js';
import { isTimestamp } from './time.js';
import { type Fields, isFields } from './values.js';

const isAttributeName = memoize((name) => /^[a-z0-9]+$/.test(name));
const isSchemaUri = memoize((uri) => /^[^\s\p{Cc}]+$/u.test(uri));

/**
 * Checks the attributes of a decoded event, in place, and removes those that are null or undefined. It does not look
 * at `data`.
 *
 * @example
 * const event = validateEvent({ specversion: '1.0', id: '1', source: '/lobby', type: 'door.opened' });
 */
export function validateEvent(candidate: unknown): CloudEvent {
  if (!isFields(candidate)) throw invalidEvent(`an event must be an object, not ${kindOf(candidate)}`);
  if (candidate.specversion !== '1.0') throw badAttribute('specversion', 'the string "1.0"', candidate.specversion);
  checkText('id', candidate.id);
  checkText('source', candidate.source);
  checkText('type', candidate.type);
  for (const name in candidate) {
    if (name === 'specversion' || name === 'id' || name === 'source' || name === 'type' || name === 'data') continue;
    checkOptional(candidate, name, candidate[name]);
  }
  return candidate as CloudEvent;
}

const SPECIFIED = new Set(
  'specversion id source type data data_base64 subject partitionkey time datacontenttype dataschema traceparent'.split(
    ' ',
  ),
);

const CARRIED = new Set(['tracestate', 'svidsignature', 'signedBy']);

/** The attributes that neither the specification nor callboard names. */
export function extensionsOf(event: Fields): Fields {
  return Object.fromEntries(Object.entries(event).filter(([name]) => !SPECIFIED.has(name) && !CARRIED.has(name)));
}

/** Checks only the attributes that the specification does not name. */
export function checkExtensions(event: Fields): void {
  for (const name in event) if (!SPECIFIED.has(name)) checkExtension(name, event[name]);
}

function checkOptional(event: Fields, name: string, value: unknown): void {
  if (value === null || value === undefined) {
    delete event[name];
    return;
  }
  switch (name) {
    case 'subject':
    case 'partitionkey':
      checkText(name, value);
      break;
    case 'time':
      if (typeof value !== 'string' || !isTimestamp(value)) {
        throw badAttribute(name, 'an RFC 3339 timestamp such as "2025-03-01T08:30:00Z"', value);
      }
      break;
    case 'datacontenttype':
      if (typeof value !== 'string' || !parseMediaType(value).valid) {
        throw badAttribute(name, 'a media type such as "application/json"', value);
      }
      break;
    case 'dataschema':
      if (typeof value !== 'string' || !isSchemaUri(value)) throw badAttribute(name, 'a URI', value);
      break;
    case 'traceparent':
      if (typeof value !== 'string') throw badAttribute(name, 'a string', value);
      break;
    case 'data_base64':
      throw invalidEvent('"data_base64" must be padded base64, and cannot stand beside "data"');
    default:
      checkExtension(name, value);
  }
}

function checkExtension(name: string, value: unknown): void {
  if (!isAttributeName(name)) throw badAttributeName(name);
  if (typeof value === 'string' || typeof value === 'boolean') return;
  if (typeof value === 'number' && (value | 0) === value) return;
  throw badAttribute(name, 'a string, a boolean or a 32-bit integer', value);
}

function checkText(name: string, value: unknown): void {
  if (typeof value !== 'string' || value === '') throw badAttribute(name, 'a non-empty string', value);
}

function badAttributeName(name: string): Error {
  return invalidEvent(`attribute ${describe(name)} has an invalid name. Use only a to z and 0 to 9.`);
}

function badAttribute(name: string, expected: string, value: unknown): Error {
  if (value === undefined || value === null) return invalidEvent(`attribute ${describe(name)} is missing`);
  // An extension may be data: a plain agent takes it as a field of its event.
  const given = SPECIFIED.has(name) ? describe(value) : kindOf(value);
  return invalidEvent(`attribute ${describe(name)} must be ${expected}, not ${given}`);
}
