import { randomUUID } from 'node:crypto';
import { CallboardError } from '../base/errors.js';
import { writeBinaryEvent } from './binary-mode.js';
import type { CloudEvent, EventInput } from './cloud-event.js';
import { completeEvent } from './complete.js';
import { encodeHeaderBlock } from './headers.js';
import { checkBatchLength, checkSize, MAX_EVENT_BYTES, MAX_MESSAGE_BYTES } from './limits.js';
import { encodeJson, joinJsonEvents, joinMsgpackEvents, writeMsgpackEvent } from './map-format.js';
import { batchType, type EventFormat, envelopeType } from './media-type.js';
import { joinProtobufEvents, writeProtobufEvent } from './protobuf-write.js';
import { describe, inBatch, invalidEvent, kindOf } from './refusal.js';
import { validateEvent } from './validate.js';

export { type EventFormat, encodeJson };

/** How `encodeEvent` lays an event out. */
export interface EncodeOptions {
  /** The envelope's encoding; in binary mode the body's, unless the event has a `datacontenttype`. Default `json`. */
  format?: EventFormat | undefined;
  /** `structured`, the default, puts the whole event in the body; `binary` puts its attributes in headers. */
  mode?: 'structured' | 'binary' | undefined;
}

/** A message to publish on NATS or to post over HTTP. */
export interface EncodedMessage {
  body: Uint8Array;
  headers: Record<string, string>;
}

const DEFAULTS = { id: randomUUID, source: '/callboard' };
const FORMATS = ['json', 'msgpack', 'protobuf'];
const MODES = ['structured', 'binary'];
const WRITERS = { json: encodeJson, msgpack: writeMsgpackEvent, protobuf: writeProtobufEvent };
const JOINERS = { json: joinJsonEvents, msgpack: joinMsgpackEvents, protobuf: joinProtobufEvents };

/**
 * Validates and encodes one CloudEvent. It fills in `specversion`, `id` and `source` where they are absent.
 *
 * @example
 * const { body, headers } = encodeEvent({ type: 'door.opened', data: { door: 7 } }, { mode: 'binary' });
 */
export function encodeEvent(event: EventInput, options?: EncodeOptions): EncodedMessage {
  const { format = 'json', mode = 'structured' } = options ?? {};
  checkOption('format', format, FORMATS);
  checkOption('mode', mode, MODES);
  if (mode === 'structured') {
    return { body: writeStructured(event, format), headers: { 'Content-Type': envelopeType(format) } };
  }
  const { body, headers } = writeBinaryEvent(checkWellFormed(prepare(event)), format);
  checkSize('the header block', encodeHeaderBlock(headers).length, MAX_EVENT_BYTES);
  return { body: toEventBytes(body), headers };
}

/**
 * Encodes several events as one message. It throws for the first bad event, and gives its index.
 *
 * @example
 * const { body, headers } = encodeBatch([{ type: 'door.opened' }, { type: 'door.closed' }], { format: 'msgpack' });
 */
export function encodeBatch(events: readonly EventInput[], options?: Pick<EncodeOptions, 'format'>): EncodedMessage {
  const { format = 'json' } = options ?? {};
  checkOption('format', format, FORMATS);
  if (!Array.isArray(events)) throw invalidEvent(`a batch must be an array of events, not ${kindOf(events)}`);
  checkBatchLength(events.length);
  const members = Array.from(events, (event: EventInput, index) => {
    try {
      return writeStructured(event, format);
    } catch (thrown) {
      throw inBatch(index, thrown);
    }
  });
  const body = Buffer.concat(JOINERS[format](members));
  checkSize('the batch', body.length, MAX_MESSAGE_BYTES);
  return { body: new Uint8Array(body), headers: { 'Content-Type': batchType(format) } };
}

function prepare(input: EventInput): CloudEvent {
  return validateEvent(completeEvent(input, DEFAULTS));
}

function writeStructured(input: EventInput, format: EventFormat): Uint8Array {
  const event = prepare(input);
  return toEventBytes(WRITERS[format](format === 'json' ? event : checkWellFormed(event)));
}

/** Always a copy: the libraries write into shared pools, which a caller must not be able to transfer or overwrite. */
function toEventBytes(body: Uint8Array | string): Uint8Array {
  const bytes = typeof body === 'string' ? Buffer.from(body) : body;
  checkSize('the event', bytes.length, MAX_EVENT_BYTES);
  return new Uint8Array(bytes);
}

/** Only JSON can escape half a surrogate pair. The other encoders would put U+FFFD in its place. */
function checkWellFormed(event: CloudEvent): CloudEvent {
  for (const [name, value] of Object.entries(event)) {
    if (name !== 'data' && typeof value === 'string' && !value.isWellFormed()) {
      throw invalidEvent(`attribute ${describe(name)} has half a surrogate pair, which UTF-8 cannot carry`);
    }
  }
  return event;
}

function checkOption(name: string, value: string, allowed: string[]): void {
  if (!allowed.includes(value)) {
    throw new CallboardError('INVALID_OPTION', `${name} must be one of ${allowed.join(', ')}, not ${describe(value)}`);
  }
}
