import type { StreamInfo } from '@nats-io/jetstream';
import { deferred } from '../base/deferred.js';
import { CallboardError } from '../base/errors.js';
import type { Frame } from './frame.js';

/** The most that nats-server puts in one of a stream's files. It removes a file when none of its messages is left. */
export const SERVER_BLOCK_BYTES = 8 * 2 ** 20;

/** The sequences that a stream holds. An empty one has `first` beyond `last`. */
export interface SequenceRange {
  first: number;
  last: number;
}

export const spanOf = ({ state }: StreamInfo): SequenceRange => ({
  first: Math.max(state.first_seq, 1),
  last: state.last_seq,
});

/** A message's place in a stream, and when the server stored it. Replicas and snapshots keep both. */
export interface Stamp {
  sequence: number;
  timeMs: number;
}

export interface Append {
  stream: string;
  subject: string;
  payload: Uint8Array | string;
  /** Appends only if this is the stream's last sequence. Expecting a subject's sequence is unsafe with replicas. */
  after?: number;
  /** A repeat under this id is not stored again. */
  id?: string;
}

export interface StreamSink {
  /** Called before the reading begins, and after each interruption. While it rejects, nothing is read. */
  check?(): Promise<void>;
  /** `timeMs` is when the server stored the message. */
  take(frame: Frame, sequence: number, timeMs: number): void;
  /** The messages up to this one that the sink was not given are all on other subjects than `only`. */
  passed?(last: Stamp): void;
  hasRoom(): boolean;
  /** Told how many messages remain, after each run of messages. After an interruption the count is `undefined`. */
  unread(count: number | undefined): void;
  /** The stream no longer has these sequences. Return true to read on beyond them, or false to be asked again later. */
  missing(span: SequenceRange, atStart: boolean): boolean;
  /** Reading is interrupted, and will be tried again. */
  failed(error: CallboardError): void;
}

export interface StreamReadOptions {
  from: number;
  /** The reader may leave out the messages on other subjects. These are patterns, of which no two overlap. */
  only?: string[] | undefined;
}

export interface Reading {
  /** To be called when the sink has room again. */
  resume(): void;
  /**
   * Resolves to true when the sink has been given all that the stream holds at the time of the call, or to false when
   * the reading is stopped first.
   */
  catchUp(): Promise<boolean>;
  stop(): void;
}

/**
 * What a cluster needs of JetStream; the simulator implements it too. A call that rejects with `NATS_UNAVAILABLE` may
 * or may not have taken effect, and is worth repeating. Any other rejection will last until an operator acts.
 */
export interface Streams {
  /** The most bytes in one payload. */
  readonly maxBytes: number;
  /** Resolves with the message's sequence, or `undefined` if `after` was not the last. */
  append(append: Append): Promise<number | undefined>;
  /** `createdMs` may be renewed by a restore or a restart, though the stream keeps its messages. `maxBytes` is its limit. */
  span(stream: string): Promise<SequenceRange & { createdMs?: number; maxBytes?: number }>;
  /** It is quicker with `atMostBytes`, if the caller knows that the message cannot be larger. */
  get(stream: string, sequence: number, atMostBytes?: number): Promise<Uint8Array | undefined>;
  /** The stamp of the first message at or after the sequence. */
  stampFrom(stream: string, sequence: number): Promise<Stamp | undefined>;
  /** An old server may keep some of them until a later call. */
  purge(stream: string, below: number): Promise<void>;
  /** Gives the sink each message once, in order, through any failure. */
  read(stream: string, options: StreamReadOptions, sink: StreamSink): Reading;
}

export const isPassing = (error: unknown): boolean =>
  error instanceof CallboardError && error.code === 'NATS_UNAVAILABLE';

/** How much `readSpan` reads ahead of whoever takes it. */
const READ_AHEAD_BYTES = 4 * 2 ** 20;

export interface StoredMessage {
  sequence: number;
  subject: string;
  /** When the server stored it. */
  timeMs: number;
  /** The header block, and from `bodyAt` the body. */
  bytes: Buffer;
  bodyAt: number;
}

export const bodyOf = ({ bytes, bodyAt }: StoredMessage): Buffer => bytes.subarray(bodyAt);

/**
 * Yields copies of a range's messages, in batches as they arrive. Throws if the reading fails, or if messages are gone,
 * unless `gaps.allowed` says to go on without them. `gaps.advice` ends the error's message.
 */
export async function* readSpan(
  streams: Streams,
  stream: string,
  { first, last }: SequenceRange,
  gaps?: { allowed(atStart: boolean): boolean; advice: string },
): AsyncIterable<StoredMessage[]> {
  if (first > last) return;
  const waiting: StoredMessage[] = [];
  let [waitingBytes, ended, news] = [0, false, deferred()];
  let failure: CallboardError | undefined;
  const fail = (error: CallboardError): false => {
    if (!ended) failure ??= error;
    news.resolve();
    return false;
  };
  const reach = (sequence: number): true => {
    ended ||= sequence >= last;
    news.resolve();
    return true;
  };
  const sink: StreamSink = {
    take({ subject, buffer, headersAt, bodyAt, end }, sequence, timeMs) {
      const bytes = Buffer.from(buffer.subarray(headersAt, end));
      if (sequence <= last) waiting.push({ sequence, subject, timeMs, bytes, bodyAt: bodyAt - headersAt });
      waitingBytes += bytes.length;
      reach(sequence);
    },
    hasRoom: () => !ended && waitingBytes < READ_AHEAD_BYTES,
    unread() {},
    missing(gone, atStart) {
      if (gaps?.allowed(atStart)) return reach(gone.last);
      const problem = `messages ${gone.first} to ${gone.last} are gone from the stream ${stream}.`;
      return fail(new CallboardError('STORE_FAILED', gaps ? `${problem} ${gaps.advice}` : problem));
    },
    failed: fail,
  };
  const reading = streams.read(stream, { from: first }, sink);
  // A reader notices that the stream's last message was deleted only while someone waits for it to catch up.
  if (gaps) void reading.catchUp();
  try {
    while (!ended || waiting.length > 0) {
      await news.promise;
      news = deferred();
      if (failure) throw failure;
      const messages = waiting.splice(0);
      waitingBytes = 0;
      reading.resume();
      yield messages;
    }
  } finally {
    reading.stop();
  }
}
