/** The version of everything that is stored: the lines of a commit and the records in them. See `format.ts`. */
export const STORE_FORMAT = 2;

/** One partition's changes, all kept or none. */
export interface Commit {
  partition: number;
  /** Counts up from 1 in each partition. Writing a commit again, after an error, changes nothing. */
  number: number;
  /** Puts and deletes, as `lines.ts` writes them. */
  bytes: Uint8Array;
  /** The net effect of all commits since the last fold, including this one. Once it is stored, they can be dropped. */
  fold?: Uint8Array | undefined;
  /** The offset in a cluster's input stream up to which this commit has handled the input, or 0. */
  cursor: number;
}

/** What a partition is opened from. */
export interface StoredLog {
  /** The number of the last commit, or 0. */
  number: number;
  /** The commits since the last fold, oldest first. */
  commits: Uint8Array[];
  /** The LMDB file with the folded records. */
  file: string;
  /** The file is a cache, with checksums. */
  checked?: boolean;
  cursor?: number;
}

/**
 * Where commits are kept. Only the host thread writes, because a shard may be killed at any instruction.
 *
 * A commit is appended to its partition's log, which costs the same however many records it changes. From time to time
 * a commit brings a fold, which the store writes to records with keys of their own.
 */
export interface Store {
  load(partition: number): Promise<StoredLog>;
  /** Resolves when the commits are stored. After a rejection they may or may not be, and the caller repeats them. */
  commit(commits: readonly Commit[]): Promise<void>;
  /**
   * Removes from its files and streams the bytes of all that these partitions had deleted by their last fold. Commits go
   * on meanwhile. When a new file takes the name of one, it calls `replaced` before it stores another commit.
   */
  compact?(partitions: readonly number[], replaced: (file: string) => void): Promise<void>;
}

/** Reads folded records by key, so that shards need not hold them in memory. */
export interface FoldedRecords {
  get(partition: number, table: string, key: string): string | undefined;
  /** The table's records with keys beyond `from`, in order or in reverse. */
  scan(partition: number, table: string, from: string, reverse?: boolean): Iterable<[key: string, value: string]>;
  /** Makes the latest fold visible. */
  refresh(): void;
}

export const NOTHING_FOLDED: FoldedRecords = { get: () => undefined, scan: () => [], refresh() {} };

/** Opens the `file` of a `StoredLog` for a shard. */
export type OpenFolded = (file: string, checked?: boolean) => FoldedRecords & { close(): void };
