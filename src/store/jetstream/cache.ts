import type { Chunk } from '../lmdb-records.js';
import type { FoldedRecords } from '../store.js';
import type { LogState } from './log-entry.js';

/** Identifies a log entry. `writer` tells it from one with the same sequence in a recreated or restored stream. */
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
  /** The path of the LMDB file, which shards open to read the records. */
  readonly file: string;
  readonly records: FoldedRecords;
  /** The last log entry that has been applied to the cache, or `undefined` if the cache is empty. */
  readonly upTo: EntryId | undefined;
  /** About the size of its records. */
  readonly bytes: number;
  /** False if the file was removed or replaced. The host's open handle still works, but no shard can open the file. */
  readonly intact: boolean;
  /** Its bytes turned out to be corrupt, so its file was removed. Nothing that is read from it can be trusted. */
  readonly corrupt?: boolean;
  /** Takes in all of these commits, or none. */
  apply(commits: readonly Uint8Array[], upTo: EntryId): Promise<void>;
  /** Reads about `maxBytes` of records. `from` is the previous chunk's `next`, or '' for the first chunk. */
  chunk(from: string, maxBytes: number): Chunk;
  /** As `Store.compact`. */
  compact?(replaced: (file: string) => void): Promise<void>;
  clear(): Promise<void>;
  close(): Promise<void>;
}

/** What tells a stale cache. */
export interface LogFloors {
  /** The sequence at which the partition's log begins, or 0 if there is no such partition. */
  floorOf(partition: number): Promise<number>;
  /** Whether this node has the partition's cache open, or is about to. */
  inUse(partition: number): boolean;
}

/** One node's caches. */
export interface Caches {
  /** A name that stays with the caches across restarts, so that their next node is assigned the same partitions. */
  readonly name: string;
  open(partition: number): Promise<Cache>;
  dropStale?(floors: LogFloors): Promise<void>;
  close(): Promise<void>;
}
