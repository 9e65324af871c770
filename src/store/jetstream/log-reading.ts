import { CallboardError } from '../../errors.js';
import { Slots } from '../../slots.js';
import type { StoredLog } from '../store.js';
import { decodeEntry, type EntryHeader, encodeEntry, type Standing, standingOf } from './log-entry.js';
import { readSpan, type Streams } from './streams.js';

/** Where one partition's log is. */
export interface LogAddress {
  stream: string;
  subject: string;
}

/** The end of a log. */
export interface LogEnd {
  sequence: number;
  standing: Standing;
  /** It is new or released, so no lease has to run out. */
  free: boolean;
  /** That of its last entry. A log that nobody has claimed has none. */
  format?: number;
}

/** Reads how a log ends. `cursor` is where a partition that is new begins in the input. */
export async function readEnd(streams: Streams, { stream, subject }: LogAddress, cursor: number): Promise<LogEnd> {
  const fresh: Standing = { epoch: 0, node: '', leaseMs: 0, number: 0, cursor, floor: 1, versions: {}, vanished: 0 };
  let { last } = await streams.span(stream);
  if (last === 0) {
    const payload = encodeEntry({ ...fresh, kind: 'init' });
    await streams.append({ stream, subject, payload, id: 'init' });
    ({ last } = await streams.span(stream));
  }
  if (last === 0) throw new CallboardError('NATS_UNAVAILABLE', `the stream ${stream} is still being set up.`);
  for (let sequence = last; sequence > 0; sequence--) {
    const entry = await streams.get(stream, sequence);
    if (!entry && (await streams.span(stream)).last > last)
      throw new CallboardError('NATS_UNAVAILABLE', `the stream ${stream} was compacted while it was read.`);
    if (!entry) throw new CallboardError('STORE_FAILED', `message ${sequence} is gone from the stream ${stream}.`);
    const { format, header } = decodeEntry(stream, entry);
    if (header.kind !== 'init')
      return { sequence: last, standing: standingOf(header), free: header.kind === 'release', format };
  }
  return { sequence: last, standing: fresh, free: true };
}

// A server drops a connection that has 64 MiB waiting for it, and each reader may have asked for 8 MiB.
const READS_AT_ONCE = 4;
const reads = new WeakMap<Streams, Slots>();

function inTurn(streams: Streams, read: () => Promise<void>): Promise<void> {
  const slots = reads.get(streams) ?? new Slots(READS_AT_ONCE);
  reads.set(streams, slots);
  return slots.use(read);
}

/** The commits up to a log's end. One that lacks a part was never acknowledged, and is left out. */
export async function readCommits(
  streams: Streams,
  stream: string,
  { sequence, standing }: Omit<LogEnd, 'free'>,
): Promise<StoredLog> {
  let commits: Uint8Array[] = [];
  let parts: Buffer[] = [];
  const take = (header: EntryHeader, bytes: Buffer): void => {
    if (header.part === 1) parts = [];
    parts.push(bytes);
    if (header.part !== header.parts) return;
    if (header.fold) commits = [];
    // A buffer of its own: a slice of a pooled one would take the whole pool to the shard.
    commits.push(new Uint8Array(parts.length === 1 ? bytes : Buffer.concat(parts)));
  };
  if (standing.number > 0) {
    await inTurn(streams, () =>
      readSpan(streams, stream, { first: standing.floor, last: sequence }, (entry) => {
        const { header, bytes } = decodeEntry(stream, entry);
        if (header.kind === 'commit') take(header, bytes);
      }),
    );
  }
  return { number: standing.number, cursor: standing.cursor, commits };
}
