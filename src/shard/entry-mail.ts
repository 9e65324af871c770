import type { AddressedMail, Mail, MailSource, RawMessage, ReplyAddress } from '../actor/mail.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeMessage } from '../event/decode.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeJson } from '../event/encode.js';
import { encodeValue } from '../event/encode-value.js';
import { decodeHeaderBlock } from '../event/headers.js';
import { traceFrom, traceInHeaders } from '../telemetry/trace-context.js';
import { ADDRESSED, type BatchReader } from './batch.js';

export function rawMessage(entry: BatchReader): RawMessage {
  const { buffer, headersAt, bodyAt, end } = entry;
  return {
    subject: entry.subject,
    headers: bodyAt > headersAt ? decodeHeaderBlock(buffer.subarray(headersAt, bodyAt)) : undefined,
    bytes: new Uint8Array(buffer.subarray(bodyAt, end)),
  };
}

/** Makes a raw message, in JSON, for an event that did not arrive as a message of its own. */
export function rawEvent(event: CloudEvent, subject?: string): RawMessage {
  let text: string;
  try {
    text = encodeJson(event);
  } catch {
    text = encodeValue(event, 'event');
  }
  return { subject, bytes: new TextEncoder().encode(text) };
}

/** An entry's trace context: the message's `traceparent` header if it has one, or else the event's own attribute. */
export function traceOf(entry: BatchReader, event?: CloudEvent): string | undefined {
  const { buffer, headersAt, bodyAt } = entry;
  const hop = bodyAt > headersAt ? traceInHeaders(buffer.toString('latin1', headersAt, bodyAt)) : undefined;
  return hop ?? traceFrom(event);
}

/** Mail that points into its batch, so that an event need not be copied in case its turn must run again. */
export class EntryMail implements Mail {
  readonly arrivedAt: number;
  readonly hops: number;
  readonly caller: string | undefined;
  takenAt = 0;
  replyTo: ReplyAddress | undefined = undefined;
  trace: string | undefined = undefined;
  mark0 = 0;
  mark1 = 0;
  mark2 = 0;
  readonly #reader: BatchReader;
  readonly place: number;
  /** The event's text if it is one of a CloudEvents batch, so that reading it again need not decode them all. */
  readonly #text: string | undefined;

  constructor(entry: BatchReader, text?: string) {
    this.arrivedAt = entry.arrivedAt;
    this.hops = entry.hops;
    this.caller = entry.caller;
    this.#reader = entry;
    this.place = entry.at;
    this.#text = text;
  }

  source(): MailSource | undefined {
    if (this.#text !== undefined || this.replyTo !== undefined || this.trace !== undefined) return undefined;
    this.#reader.source ??= sourceOf(this.#reader);
    return this.#reader.source;
  }

  read(): CloudEvent {
    if (this.#text !== undefined) return decodeValue<CloudEvent>(this.#text);
    const entry = this.#reader.revisit(this.place);
    if (entry.kind === ADDRESSED) return decodeValue<AddressedMail & { event: CloudEvent }>(entry.text).event;
    return decodeMessage(entry.buffer, entry.headersAt, entry.bodyAt, entry.end) as CloudEvent;
  }

  raw(): RawMessage {
    const entry = this.#reader.revisit(this.place);
    if (entry.kind === ADDRESSED) return rawEvent(this.read());
    return this.#text === undefined ? rawMessage(entry) : rawEvent(this.read(), entry.subject);
  }
}

const sourceOf = (reader: BatchReader): MailSource => ({ mailAt: (at) => new EntryMail(reader.revisit(at)) });
