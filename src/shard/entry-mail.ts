import {
  type AddressedMail,
  type Mail,
  type MailSource,
  type RawMessage,
  type ReplyAddress,
  rawEvent,
} from '../actor/mail.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeMessage } from '../event/decode.js';
import { decodeValue } from '../event/decode-value.js';
import { decodeHeaderBlock } from '../event/headers.js';
import { type PlainForm, readPlainMessage } from '../event/plain-message.js';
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

export function isCloudEvent({ buffer, headersAt, bodyAt, end }: BatchReader): boolean {
  try {
    decodeMessage(buffer, headersAt, bodyAt, end);
    return true;
  } catch {
    return false;
  }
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
  readonly acceptedAt: number;
  readonly hops: number;
  readonly caller: string | undefined;
  takenAt = 0;
  replyTo: ReplyAddress | undefined = undefined;
  trace: string | undefined = undefined;
  via: string | undefined = undefined;
  on: string | undefined = undefined;
  mark0 = 0;
  mark1 = 0;
  mark2 = 0;
  readonly #reader: BatchReader;
  readonly place: number;
  /** The event's text if it is one of a CloudEvents batch, so that reading it again need not decode them all. */
  readonly #text: string | undefined;
  readonly #form: PlainForm | undefined;

  /** `form` is given if the entry is a plain message. */
  constructor(entry: BatchReader, text?: string, form?: PlainForm) {
    this.#form = form;
    this.arrivedAt = entry.arrivedAt;
    this.acceptedAt = entry.acceptedAt;
    this.hops = entry.hops;
    this.caller = entry.caller;
    this.#reader = entry;
    this.place = entry.at;
    this.#text = text;
  }

  get plain(): true | undefined {
    return this.#form && true;
  }

  /** The event is the whole message, and not one of a batch. */
  get isWhole(): boolean {
    return this.#text === undefined;
  }

  source(): MailSource | undefined {
    if ((this.#text ?? this.replyTo ?? this.trace ?? this.on) !== undefined) return undefined;
    const reader = this.#reader;
    const form = this.#form;
    if (form === undefined) {
      reader.source ??= sourceOf(reader);
      return reader.source;
    }
    reader.plainSources ??= new Map();
    if (!reader.plainSources.has(form)) reader.plainSources.set(form, sourceOf(reader, form));
    return reader.plainSources.get(form);
  }

  read(): CloudEvent {
    if (this.#text !== undefined) return decodeValue<CloudEvent>(this.#text);
    const entry = this.#reader.revisit(this.place);
    if (entry.kind === ADDRESSED) return decodeValue<AddressedMail & { event: CloudEvent }>(entry.text).event;
    if (this.#form) return readPlainMessage(entry, entry.subject, this.#form)!;
    return decodeMessage(entry.buffer, entry.headersAt, entry.bodyAt, entry.end) as CloudEvent;
  }

  raw(): RawMessage {
    const entry = this.#reader.revisit(this.place);
    if (entry.kind === ADDRESSED) return rawEvent(this.read());
    return this.#text === undefined ? rawMessage(entry) : rawEvent(this.read(), entry.subject);
  }
}

const sourceOf = (reader: BatchReader, form?: PlainForm): MailSource => ({
  mailAt: (at) => new EntryMail(reader.revisit(at), undefined, form),
});
