import { CallboardError } from '../base/errors.js';
import { readBinaryEvent } from './binary-mode.js';
import { asBuffer, copyBytes } from './bytes.js';
import type { CloudEvent } from './cloud-event.js';
import { type EventHeaders, type HeaderMap, readHeaderBlock, readHeaderMap } from './header-read.js';
import { isJsonArray, splitJsonArray } from './json-read.js';
import { checkSize, MAX_EVENT_BYTES, MAX_MESSAGE_BYTES } from './limits.js';
import { readJsonEvent, readMsgpackEvent } from './map-format.js';
import { type EventFormat, envelopeType, parseMediaType } from './media-type.js';
import { splitMsgpackArray } from './msgpack-read.js';
import { readProtobufEvent, splitProtobufBatch } from './protobuf-read.js';
import { describe, inBatch, invalidEvent, kindOf } from './refusal.js';

export type { HeaderMap };

/** One member of a batch: its event, or why it is none, with its own bytes and their content type. */
export type BatchMember = { event: CloudEvent } | { error: CallboardError; bytes: Uint8Array; contentType: string };

const SPLITTERS = { json: splitJsonArray, msgpack: splitMsgpackArray, protobuf: splitProtobufBatch };

/**
 * Decodes and validates one CloudEvent. The headers tell the mode and the format; with none it is structured JSON.
 *
 * @example
 * const event = decodeEvent(body, { 'Content-Type': 'application/cloudevents+msgpack' });
 */
export function decodeEvent(bytes: Uint8Array | string, headers?: HeaderMap): CloudEvent {
  const decoded = decodeInput(bytes, headers);
  if (Array.isArray(decoded)) throw invalidEvent('the message is a batch, not one event. Use decodeBatch.');
  return decoded;
}

/**
 * Decodes a batch, or a single event as a batch of one. It throws for the first bad member, and gives its index.
 *
 * @example
 * const events = decodeBatch(body, { 'Content-Type': 'application/cloudevents-batch+json' });
 */
export function decodeBatch(bytes: Uint8Array | string, headers?: HeaderMap): CloudEvent[] {
  const decoded = decodeInput(bytes, headers);
  if (!Array.isArray(decoded)) return [decoded];
  return decoded.map((member, index) => {
    if ('error' in member) throw inBatch(index, member.error);
    return member.event;
  });
}

/**
 * Decodes a NATS message where it lies: its header block from `start`, if it has one, and its body from `bodyStart`.
 * It throws only if the message as a whole is bad. Nothing in the result shares memory with `buffer`.
 */
export function decodeMessage(
  buffer: Buffer,
  start: number,
  bodyStart: number,
  end: number,
): CloudEvent | BatchMember[] {
  return decode(start === bodyStart ? undefined : readHeaderBlock(buffer, start, bodyStart), buffer, bodyStart, end);
}

function decodeInput(bytes: Uint8Array | string, headers: HeaderMap | undefined): CloudEvent | BatchMember[] {
  const buffer = toBuffer(bytes);
  return decode(headers ? readHeaderMap(headers) : undefined, buffer, 0, buffer.length);
}

function toBuffer(bytes: unknown): Buffer {
  if (bytes instanceof Uint8Array) return asBuffer(bytes);
  if (typeof bytes !== 'string') throw invalidEvent(`a message must be a Uint8Array or a string, not ${kindOf(bytes)}`);
  if (!bytes.isWellFormed()) throw invalidEvent('the message has half a surrogate pair, which UTF-8 cannot carry');
  return Buffer.from(bytes);
}

function decode(
  headers: EventHeaders | undefined,
  buffer: Buffer,
  start: number,
  end: number,
): CloudEvent | BatchMember[] {
  const envelope = headers?.contentType === undefined ? undefined : parseMediaType(headers.contentType).envelope;
  if (envelope !== undefined) {
    if (envelope.format === undefined) {
      throw invalidEvent(
        `the format ${describe(headers?.contentType)} is not supported. Use json, msgpack or protobuf.`,
      );
    }
    return envelope.batch ? readBatch(envelope.format, buffer, start, end) : read(envelope.format, buffer, start, end);
  }
  if (headers?.attributes?.specversion !== undefined) {
    checkSize('the event', end - start, MAX_EVENT_BYTES);
    return readBinaryEvent(headers, buffer, start, end);
  }
  return isJsonArray(buffer, start, end) ? readBatch('json', buffer, start, end) : read('json', buffer, start, end);
}

function read(format: EventFormat, buffer: Buffer, start: number, end: number): CloudEvent {
  checkSize('the event', end - start, MAX_EVENT_BYTES);
  if (format === 'json') return readJsonEvent(buffer, start, end);
  return format === 'msgpack' ? readMsgpackEvent(buffer, start, end) : readProtobufEvent(buffer, start, end);
}

function readBatch(format: EventFormat, buffer: Buffer, start: number, end: number): BatchMember[] {
  checkSize('the batch', end - start, MAX_MESSAGE_BYTES);
  return SPLITTERS[format](buffer, start, end).map(([memberStart, memberEnd]) => {
    try {
      return { event: read(format, buffer, memberStart, memberEnd) };
    } catch (error) {
      if (!(error instanceof CallboardError)) throw error;
      return { error, bytes: copyBytes(buffer, memberStart, memberEnd), contentType: envelopeType(format) };
    }
  });
}
