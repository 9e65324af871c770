import { CallboardError } from '../base/errors.js';
import { asBuffer, copyBytes } from './bytes.js';
import type { CloudEvent } from './cloud-event.js';
import { stringifyExactly } from './json-integers.js';
import { quickJson } from './json-quick.js';
import { parseJson } from './json-read.js';
import { packr } from './libraries.js';
import { type BodyKind, bodyKind, parseMediaType } from './media-type.js';
import { parseMsgpack } from './msgpack-read.js';
import { checkJsonData, toMsgpackData } from './portable.js';
import { decodeProtobufBody, type ProtobufDecoder } from './protobuf-body.js';
import { describe, invalidData, kindOf } from './refusal.js';
import { readUtf8 } from './text.js';

export type { ProtobufDecoder };

// Bytes in `data` normally are a body in the declared content type. A MessagePack body that is a single `bin` decodes
// to bytes as well, and those must not be taken for a body and decoded again.
const decodedBins = new WeakSet<Uint8Array>();

/**
 * The data that a machine should see. Bytes declared as JSON, MessagePack, UTF-8 text or (given a decoder) protobuf are
 * decoded; anything else is returned as it is.
 *
 * @example
 * if (event.data instanceof Uint8Array) event.data = decodeBody(event, root.lookupType('Reading'));
 */
export function decodeBody(event: CloudEvent, protobuf: ProtobufDecoder | undefined): unknown {
  const { data } = event;
  if (!isEncodedBody(data)) return data;
  const kind = bodyKind(event.datacontenttype);
  if (kind === 'protobuf') return protobuf === undefined ? data : decodeProtobufBody(data, protobuf);
  return kind === undefined || kind === 'bytes' ? data : readBody(asBuffer(data), 0, data.length, kind);
}

export function isEncodedBody(data: unknown): data is Uint8Array {
  return data instanceof Uint8Array && !decodedBins.has(data);
}

/** Notes that these bytes are the value of a MessagePack body, and not a body themselves. */
export function asDecodedBin(bytes: Uint8Array): Uint8Array {
  decodedBins.add(bytes);
  return bytes;
}

/** `undefined` for no data, which is what an empty JSON or MessagePack body means. */
export function readBody(buffer: Buffer, start: number, end: number, kind: BodyKind): unknown {
  if (kind === 'text') return readUtf8(buffer, start, end, 'data');
  if (kind === 'bytes' || kind === 'protobuf') return copyBytes(buffer, start, end);
  if (start === end) return undefined;
  if (kind === 'json') {
    const quick = quickJson.data.read(buffer, start, end);
    return quick === undefined ? parseJson(buffer, start, end, 'data') : quick;
  }
  const data = parseMsgpack(buffer, start, end, 'data');
  return data instanceof Uint8Array ? asDecodedBin(data) : data;
}

/** A body with no content type: JSON if it is JSON, else bytes. */
export function readUndeclaredBody(buffer: Buffer, start: number, end: number): unknown {
  try {
    return readBody(buffer, start, end, 'json');
  } catch (thrown) {
    if (thrown instanceof CallboardError && thrown.code === 'INVALID_DATA') return copyBytes(buffer, start, end);
    throw thrown;
  }
}

/** Data in the encoding that its content type declares. A string stands for its UTF-8. */
export function writeBody(data: unknown, contentType: string): Uint8Array | string {
  const kind = parseMediaType(contentType).body;
  if (kind === 'msgpack') return isEncodedBody(data) ? data : packr().pack(toMsgpackData(data));
  if (data instanceof Uint8Array) return data;
  if (kind === 'json') {
    checkJsonData(data);
    return stringifyExactly(data);
  }
  if (typeof data === 'string' && kind !== 'protobuf') return checkTextBody(data);
  const expected = kind === 'protobuf' ? 'the encoded message, as bytes' : 'a string or bytes';
  throw invalidData(`data of type ${describe(contentType)} must be ${expected}, not ${kindOf(data)}`);
}

export function checkTextBody(text: string): string {
  if (!text.isWellFormed()) throw invalidData('data is a string with half a surrogate pair, which UTF-8 cannot carry');
  return text;
}
