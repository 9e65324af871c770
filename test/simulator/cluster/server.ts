import assert from 'node:assert/strict';
import { Frame } from '../../../src/nats/frame.js';
import type { Append, SequenceRange, Stamp } from '../../../src/nats/streams.js';
import { decodeEntry } from '../../../src/store/jetstream/log-entry.js';
import { forEachLine } from '../../../src/store/lines.js';
import type { Disk } from '../disk.js';
import type { Rows } from '../rows.js';

export interface Stored {
  subject: string;
  body: Buffer;
  timeMs: number;
}

export const isLog = (stream: string): boolean => stream.includes('_LOG_');

export function frameOf(subject: string, body: Uint8Array | string): Frame {
  const buffer = Buffer.concat([Buffer.from(subject), Buffer.from(body)]);
  const at = Buffer.byteLength(subject);
  return Object.assign(new Frame(), { buffer, subjectEnd: at, headersAt: at, bodyAt: at, end: buffer.length });
}

class Stream {
  first = 1;
  readonly messages: Stored[] = [];
  readonly ids = new Map<string, number>();
  readonly readers = new Set<() => void>();
  /** Of the commit that is being written. */
  parts: Buffer[] = [];
  epoch = 0;
  /** The last commit's number, and the first sequence of the last whole snapshot. */
  number = 0;
  floor = 1;
  /** Whether a snapshot is under way. */
  rewriting = false;
  /** By sequence: the records that the commits up to there make, whatever the snapshots say. */
  readonly rows: Rows[] = [];
}

/** A NATS server that never fails; the way to it does. Each whole commit goes to the disk, for the checks to read. */
export class Server {
  /** Each takes what is published on core NATS, and the sender. */
  readonly listeners = new Set<(subject: string, payload: Uint8Array | string, from: unknown) => void>();
  readonly #streams = new Map<string, Stream>();

  constructor(
    private readonly now: () => number,
    private readonly disk: Disk,
    private readonly observe: (check: () => void) => void,
    private readonly note: (what: string) => void,
  ) {}

  stream(name: string): Stream {
    const stream = this.#streams.get(name) ?? new Stream();
    this.#streams.set(name, stream);
    return stream;
  }

  append({ stream: name, subject, payload, after, id }: Append): number | undefined {
    const stream = this.stream(name);
    if (id !== undefined && stream.ids.has(id)) return stream.ids.get(id);
    if (after !== undefined && after !== stream.messages.length) return undefined;
    const body = Buffer.from(payload);
    const sequence = stream.messages.push({ subject, body, timeMs: this.now() });
    if (id !== undefined) stream.ids.set(id, sequence);
    const partition = /_LOG_(\d+)$/.exec(name)?.[1];
    if (partition) this.observe(() => this.#record(stream, Number(partition), body));
    if (partition) stream.rows[sequence] = this.disk.truth;
    for (const wake of stream.readers) wake();
    return sequence;
  }

  span(name: string): SequenceRange {
    const { first, messages } = this.stream(name);
    return { first, last: messages.length };
  }

  get(name: string, sequence: number): Stored | undefined {
    const { first, messages } = this.stream(name);
    return sequence < first ? undefined : messages[sequence - 1];
  }

  stampFrom(name: string, from: number): Stamp | undefined {
    const sequence = Math.max(from, this.stream(name).first);
    const stored = this.get(name, sequence);
    return stored && { sequence, timeMs: stored.timeMs };
  }

  purge(name: string, below: number): void {
    const stream = this.stream(name);
    stream.first = Math.max(stream.first, Math.min(below, stream.messages.length + 1));
  }

  rowsAt(partition: number, sequence: number): Rows {
    return this.stream(`callboard_LOG_${partition}`).rows[sequence]!;
  }

  #record(stream: Stream, partition: number, entry: Buffer): void {
    const { header, bytes } = decodeEntry('log', entry);
    const { kind, epoch, part, parts, number, floor, cursor } = header;
    if (kind === 'claim') {
      stream.epoch = Math.max(stream.epoch, epoch);
      if (stream.rewriting) this.note('interruptedSnapshot');
      stream.rewriting = false;
    }
    if (kind !== 'commit') return;
    assert.equal(epoch, stream.epoch, `a deposed owner commits nothing: partition ${partition}`);
    stream.parts = part === 1 ? [bytes] : [...stream.parts, bytes];
    if (part !== parts) return;
    const lines = Buffer.concat(stream.parts);
    if (number > stream.number) {
      stream.number = number;
      this.disk.write({ partition, number, cursor, bytes: lines });
      return;
    }
    const { truth } = this.disk;
    forEachLine(lines, (letter, key, value) =>
      assert.equal(value, truth.get(`${partition}${letter}`)?.get(key), 'a snapshot changes no record'),
    );
    stream.rewriting = floor === stream.floor;
    if (!stream.rewriting) this.note('snapshot');
    stream.floor = floor;
  }
}
