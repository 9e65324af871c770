import type { MailSource } from '../actor/mail.js';
import { type PlainForm, streamMessageId } from '../event/plain-message.js';
import { ANY_PARTITION } from '../router/routes.js';

/** Kinds of entry: a message as NATS carries it, an `AddressedMail` as text, and a `CommandRequest` as text. */
export const MESSAGE = 0;
export const ADDRESSED = 1;
export const COMMAND = 2;
/** Says how far the host has read the input stream: no event that was stored before `arrivedAt` is still to come. */
export const WATERMARK = 3;

export const NO_ORIGIN = -1;
const NO_BYTES = new Uint8Array();

/** The header of one entry in a batch of a shard's input. */
export class EntryHeader {
  kind = MESSAGE;
  /** Somebody waits for its commit. */
  awaited = false;
  /** The host has already counted the entry's deliveries as accepted, one for each agent. */
  foreseen = false;
  /** For durable subscriptions: it is a `kept` event of a program's own, or else a message from an outside producer. */
  kept = false;
  outside = false;
  /** Its agents were chosen by its type, and its subject is made up. See `Route.byType`. */
  byType = false;
  partition = ANY_PARTITION;
  /** For another partition's output: that partition, and the output's number. For a message from NATS, see `madeId`. */
  origin = NO_ORIGIN;
  number = 0;
  hops = 0;
  arrivedAt = 0;
  /** Earlier than `arrivedAt` for an actor's output, and for the replay of a dead letter. */
  acceptedAt = 0;
  /** The entry's offset in a cluster's input stream, or 0 if it did not come from there. */
  offset = 0;
  /** For a message that every shard gets: its index in the table of owner hints (`owner-hints.ts`). */
  slot = 0;
  agents: readonly string[] = [];
  /** Only this process or another node can name a caller. No message from outside can. */
  caller: string | undefined = undefined;
}

/** Entries for one shard, as bytes, because objects cost a hundred times more to move between threads. */
export interface Batch {
  number: number;
  bytes: Uint8Array;
  /** Where the first entry that is not yet committed begins. */
  start: number;
  agentLists: (readonly string[])[];
  callers: string[];
}

const HEADER_BYTES = 62;
const SCRATCH_BYTES = 256 * 1024;

export class BatchWriter {
  size = 0;
  #buffer = Buffer.allocUnsafeSlow(SCRATCH_BYTES);
  #view = new DataView(this.#buffer.buffer);
  #agentLists: (readonly string[])[] = [];
  #callers: string[] = [];

  /** `payload` is a NATS header block of `headerBytes`, then the body. Returns the size of the payload. */
  add(header: EntryHeader, payload: Uint8Array | string, subject: Uint8Array = NO_BYTES, headerBytes = 0): number {
    const at = this.size;
    const payloadAt = at + HEADER_BYTES + subject.length;
    this.#reserve(payloadAt + payload.length * (typeof payload === 'string' ? 3 : 1));
    const buffer = this.#buffer;
    const view = this.#view;
    // For so few bytes a loop is faster than `buffer.set`.
    for (let index = 0; index < subject.length; index++) buffer[at + HEADER_BYTES + index] = subject[index]!;
    let length = payload.length;
    if (typeof payload === 'string') length = buffer.write(payload, payloadAt);
    else buffer.set(payload, payloadAt);
    let list = this.#agentLists[0] === header.agents ? 0 : this.#agentLists.indexOf(header.agents);
    if (list < 0) list = this.#agentLists.push(header.agents) - 1;
    view.setUint8(at, header.kind);
    view.setUint8(
      at + 1,
      (header.awaited ? 1 : 0) |
        (header.foreseen ? 2 : 0) |
        (header.kept ? 4 : 0) |
        (header.outside ? 8 : 0) |
        (header.byType ? 16 : 0),
    );
    view.setInt16(at + 2, header.partition, true);
    view.setUint16(at + 4, list, true);
    view.setInt16(at + 6, header.origin, true);
    view.setUint32(at + 8, subject.length, true);
    view.setUint32(at + 12, headerBytes, true);
    view.setUint32(at + 16, length, true);
    view.setUint32(at + 20, header.hops, true);
    view.setFloat64(at + 24, header.arrivedAt, true);
    view.setFloat64(at + 32, header.number, true);
    view.setFloat64(at + 40, header.offset, true);
    view.setUint32(at + 48, header.slot, true);
    view.setUint16(at + 52, header.caller === undefined ? 0 : this.#callers.push(header.caller), true);
    view.setFloat64(at + 54, header.acceptedAt, true);
    this.size = payloadAt + length;
    return length;
  }

  /** `bytes` is where to put the batch. */
  take(number: number, bytes: Buffer = Buffer.allocUnsafeSlow(this.size)): Batch {
    this.#buffer.copy(bytes, 0, 0, this.size);
    const batch = { number, bytes, start: 0, agentLists: this.#agentLists, callers: this.#callers };
    this.size = 0;
    this.#agentLists = [];
    this.#callers = [];
    if (this.#buffer.length > SCRATCH_BYTES) this.#replace(SCRATCH_BYTES);
    return batch;
  }

  #reserve(bytes: number): void {
    if (bytes > this.#buffer.length) this.#replace(bytes);
  }

  #replace(bytes: number): void {
    const buffer = Buffer.allocUnsafeSlow(bytes);
    this.#buffer.copy(buffer, 0, 0, this.size);
    this.#buffer = buffer;
    this.#view = new DataView(buffer.buffer);
  }
}

/** A cursor over the entries of a batch. Its header fields are those of the current entry. */
export class BatchReader extends EntryHeader {
  readonly buffer: Buffer;
  /** Where the entry begins, and where its NATS headers, its body and the next entry begin. */
  at = 0;
  headersAt = 0;
  bodyAt = 0;
  end: number;
  /** Rebuilds the mail of any entry of this batch, for the journal. It is made on first use. */
  source: MailSource | undefined = undefined;
  plainSources: Map<PlainForm, MailSource> | undefined = undefined;
  readonly #view: DataView;

  constructor(readonly batch: Batch) {
    super();
    const { buffer, byteOffset, byteLength } = batch.bytes;
    this.buffer = Buffer.from(buffer, byteOffset, byteLength);
    this.#view = new DataView(buffer, byteOffset, byteLength);
    this.end = batch.start;
  }

  get more(): boolean {
    return this.end < this.buffer.length;
  }

  get nextArrivedAt(): number {
    return this.#view.getFloat64(this.end + 24, true);
  }

  get subject(): string {
    return this.buffer.toString('utf8', this.at + HEADER_BYTES, this.headersAt);
  }

  /** For a plain message with no id. `number` is when the input stream stored it, or else counts the messages. */
  get madeId(): string {
    const { offset, number } = this;
    return offset > 0 ? streamMessageId(offset, number) : `${this.arrivedAt}-${this.origin + 1}-${number}`;
  }

  get text(): string {
    return this.buffer.toString('utf8', this.bodyAt, this.end);
  }

  /** Another reader, on the entry that begins at `at`. */
  revisit(at: number): BatchReader {
    const reader = new BatchReader({ ...this.batch, start: at });
    reader.next();
    return reader;
  }

  next(): void {
    const view = this.#view;
    const at = this.end;
    const flags = view.getUint8(at + 1);
    this.at = at;
    this.kind = view.getUint8(at);
    this.awaited = (flags & 1) !== 0;
    this.foreseen = (flags & 2) !== 0;
    this.kept = (flags & 4) !== 0;
    this.outside = (flags & 8) !== 0;
    this.byType = (flags & 16) !== 0;
    this.partition = view.getInt16(at + 2, true);
    this.agents = this.batch.agentLists[view.getUint16(at + 4, true)]!;
    this.origin = view.getInt16(at + 6, true);
    this.headersAt = at + HEADER_BYTES + view.getUint32(at + 8, true);
    this.bodyAt = this.headersAt + view.getUint32(at + 12, true);
    this.end = this.headersAt + view.getUint32(at + 16, true);
    this.hops = view.getUint32(at + 20, true);
    this.arrivedAt = view.getFloat64(at + 24, true);
    this.acceptedAt = view.getFloat64(at + 54, true);
    this.number = view.getFloat64(at + 32, true);
    this.offset = view.getFloat64(at + 40, true);
    this.slot = view.getUint32(at + 48, true);
    const caller = view.getUint16(at + 52, true);
    this.caller = caller === 0 ? undefined : this.batch.callers[caller - 1];
  }
}
