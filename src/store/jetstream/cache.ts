import type { Chunk } from '../lmdb-records.js';
import type { FoldedRecords } from '../store.js';
import type { LogState } from './log-entry.js';

/** Tells one entry of a log from every other, also from one with the same sequence in a log of the same name. */
export interface EntryId {
  sequence: number;
  writer: string;
}

export const entryId = (sequence: number, { node, epoch }: LogState): EntryId => ({
  sequence,
  writer: `${node} ${epoch}`,
});

/** A local copy of one partition's records. The log is the truth, so a cache may be lost or be stale at any time. */
export interface Cache {
  /** What a shard opens to read it. */
  readonly file: string;
  readonly records: FoldedRecords;
  /** The last entry of the log that it reflects, unless it is empty. */
  readonly upTo: EntryId | undefined;
  /** About the size of its records. */
  readonly bytes: number;
  /** False if somebody has removed or replaced its file. It still works then, but no shard can open it. */
  readonly intact: boolean;
  /** Takes in all of these commits, or none. */
  apply(commits: readonly Uint8Array[], upTo: EntryId): Promise<void>;
  /** About `maxBytes` of records, from the `next` of another chunk or, with '', from the first. */
  chunk(from: string, maxBytes: number): Chunk;
  clear(): Promise<void>;
  close(): Promise<void>;
}

/** One node's caches. */
export interface Caches {
  /** A name that the next node to have these caches has too, so that it is given the partitions that are in them. */
  readonly name: string;
  open(partition: number): Promise<Cache>;
  close(): Promise<void>;
}
