import { CallboardError } from '../../base/errors.js';
import { Slots } from '../../base/slots.js';
import type { Stamp, Streams } from '../../nats/streams.js';
import type { Commit } from '../store.js';
import { encodeEntry, type LogHeader, type LogState, logStateOf } from './log-entry.js';
import type { LogAddress, LogEnd } from './log-reading.js';

export interface LogDeps {
  streams: Streams;
  address: LogAddress;
  /** Monotonic time, which changes to the wall clock do not affect. */
  elapsedMs(): number;
  /** Called once, when another node turns out to have the partition. */
  onDeposed(): void;
  /** The latest message of the input stream that this node has read. */
  witness?(): Stamp | undefined;
}

/** An append that was sent, and may or may not be in the log. */
interface UnconfirmedAppend {
  header: LogHeader;
  payload: Buffer;
  sentAt: number;
}

const ENTRY_OVERHEAD_BYTES = 256;

/** Writes one partition's log for one node, from its claim on. Once deposed or released, it writes nothing. */
export class PartitionLog {
  state: LogState;
  /** Log state for the next entry. The cursor can move without a commit, when no event was for this partition. */
  readonly next: Pick<LogState, 'cursor' | 'vanished'>;
  /** When the last entry that is known to be in the log was sent. The lease runs from then. */
  renewedAt = -Infinity;
  ended = false;
  /** The sequence of the log's last entry, as far as this node knows. */
  sequence: number;
  /** Why the last attempt to remove old entries failed, if it did. */
  purgeError: unknown;
  #unconfirmed: UnconfirmedAppend | undefined;
  #purgedBelow = 1;
  readonly #one = new Slots(1);

  constructor(
    { sequence, state }: LogEnd,
    readonly deps: LogDeps,
  ) {
    this.sequence = sequence;
    this.state = state;
    this.next = { cursor: state.cursor, vanished: state.vanished };
  }

  /** About the size of the log. */
  get bytes(): number {
    return this.state.bytes ?? 0;
  }

  /** Resolves to false if the log has changed since its end was read. After a rejection, call it again. */
  claim({ node, leaseMs }: Pick<LogState, 'node' | 'leaseMs'>): Promise<boolean> {
    return this.#exclusively(async () => {
      if (this.renewedAt > -Infinity) return;
      await this.#append({ kind: 'claim', node, leaseMs, epoch: this.state.epoch + 1 });
    });
  }

  beat(): Promise<boolean> {
    return this.#exclusively(async () => {
      await this.#append({ kind: 'beat' });
      this.#purge();
    });
  }

  /** Resolves to false if the partition is another node's. After a rejection, call it again with the same commit. */
  commit({ number, bytes, cursor }: Omit<Commit, 'partition'>): Promise<boolean> {
    return this.#exclusively(async () => {
      if (number > this.state.number)
        await this.#appendLines(bytes, () => ({ number, cursor: Math.max(cursor, this.next.cursor) }));
    });
  }

  /**
   * Appends a snapshot chunk, as a commit that repeats the last commit's number. With the last chunk, pass `began`: the
   * log's sequence and size before the first chunk. The floor then moves to that chunk, and older entries are purged.
   */
  rewrite(lines: Uint8Array, began?: { sequence: number; bytes: number }): Promise<boolean> {
    return this.#exclusively(async () => {
      await this.#appendLines(lines, (bytes) => began && { floor: began.sequence + 1, bytes: bytes - began.bytes });
      this.#purge();
    });
  }

  /** Appends a heartbeat with up to this many bytes that mean nothing, and resolves to their number. */
  async pad(maxBytes: number): Promise<number> {
    const padding = Buffer.alloc(Math.min(maxBytes, this.#room), ' ');
    await this.#exclusively(() => this.#append({ kind: 'beat' }, padding));
    return padding.length;
  }

  /** Resolves when the stream has no entry below the floor. */
  async trim(): Promise<void> {
    const [{ streams, address }, { floor }] = [this.deps, this.state];
    // On an old server one purge may go only part of the way.
    while ((await streams.span(address.stream)).first < floor) await streams.purge(address.stream, floor);
  }

  /** Moves the cursor back, before the partition is loaded. After a rejection, call it again. */
  rewind(place: Pick<LogState, 'cursor' | 'witness'>): Promise<boolean> {
    return this.#exclusively(() => {
      this.next.cursor = place.cursor;
      return this.#append({ kind: 'beat', ...place });
    });
  }

  async release(): Promise<void> {
    await this.#exclusively(() => this.#append({ kind: 'release', vanished: 0 }));
  }

  // One append at a time: a deposed owner's second write would match the sequence of its rival's claim.
  #exclusively(work: () => Promise<void>): Promise<boolean> {
    return this.#one.use(async () => {
      if (this.#unconfirmed && !this.ended) await this.#send(this.#unconfirmed);
      if (!this.ended) await work();
      return !this.ended;
    });
  }

  /** Appends a commit in parts. `whole` is given the log's new size, and returns the changes for the last header. */
  async #appendLines(lines: Uint8Array, whole: (bytes: number) => Partial<LogState> | undefined): Promise<void> {
    const room = this.#room;
    const parts = Math.max(Math.ceil(lines.length / room), 1);
    for (let part = 1; part <= parts && !this.ended; part++) {
      const piece = lines.subarray((part - 1) * room, part * room);
      await this.#append({ kind: 'commit', part, parts, ...(part === parts && whole(this.#bytesWith(piece))) }, piece);
    }
  }

  /** How many bytes fit in an entry, after its header. */
  get #room(): number {
    return this.deps.streams.maxBytes - JSON.stringify(this.state).length - ENTRY_OVERHEAD_BYTES;
  }

  #bytesWith(piece: Uint8Array | undefined): number {
    return this.bytes + (piece?.length ?? 0) + ENTRY_OVERHEAD_BYTES;
  }

  #append(changes: Pick<LogHeader, 'kind'> & Partial<LogHeader>, bytes?: Uint8Array): Promise<void> {
    const header = { ...this.state, ...this.next, bytes: this.#bytesWith(bytes), ...changes };
    const witness = header.cursor > this.state.cursor ? this.deps.witness?.() : undefined;
    if (witness && witness.sequence > (header.witness?.sequence ?? 0)) header.witness = witness;
    this.#unconfirmed = { header, payload: encodeEntry(header, bytes), sentAt: this.deps.elapsedMs() };
    return this.#send(this.#unconfirmed);
  }

  async #send({ header, payload, sentAt }: UnconfirmedAppend): Promise<void> {
    const { streams, address, onDeposed } = this.deps;
    const sequence = await streams.append({ ...address, payload, after: this.sequence });
    if (sequence === undefined ? !(await this.#isNext(payload)) : sequence !== this.sequence + 1) {
      this.ended = true;
      onDeposed();
      return;
    }
    this.sequence++;
    this.#unconfirmed = undefined;
    this.state = logStateOf(header);
    this.next.cursor = Math.max(this.next.cursor, header.cursor);
    this.renewedAt = sentAt;
    this.ended ||= header.kind === 'release';
  }

  /** After a refused append: whether the log's next entry is this payload, stored by a try whose reply was lost. */
  async #isNext(payload: Buffer): Promise<boolean> {
    const { streams, address } = this.deps;
    // If it is not, it is a rival's claim, which is small.
    const next = await streams.get(address.stream, this.sequence + 1, payload.length + ENTRY_OVERHEAD_BYTES);
    if (next) return payload.equals(next);
    const { first, last } = await streams.span(address.stream);
    if (first > this.sequence + 1 || last < this.sequence) return false;
    throw new CallboardError('NATS_UNAVAILABLE', `the stream ${address.stream} is still settling an earlier write.`);
  }

  #purge(): void {
    const { floor } = this.state;
    if (floor <= this.#purgedBelow || this.ended) return;
    this.#purgedBelow = floor;
    this.deps.streams.purge(this.deps.address.stream, floor).then(
      () => {
        this.purgeError = undefined;
      },
      (error) => {
        [this.#purgedBelow, this.purgeError] = [1, error];
      },
    );
  }
}
