import { CallboardError } from '../../base/errors.js';
import { Slots } from '../../base/slots.js';
import { SERVER_BLOCK_BYTES } from '../../nats/streams.js';
import { Records } from '../records.js';
import type { Commit, StoredLog } from '../store.js';
import { type Cache, type Caches, type EntryId, entryId } from './cache.js';
import { fillCache } from './log-reading.js';
import type { PartitionLog } from './partition-log.js';

export interface SnapshotSizes {
  /** A snapshot begins when the log is this much more than twice its live records. */
  slackBytes: number;
  chunkBytes: number;
}

export const SNAPSHOT_SIZES: SnapshotSizes = { slackBytes: 256 * 1024, chunkBytes: 512 * 1024 };
/** Snapshot bytes written for each byte of commits, so that a snapshot ends before the log has grown by much. */
const SNAPSHOT_PACE = 2;
const IDLE_CHUNKS = 8;
/** How many entries an idle log may run ahead of its cache's `upTo`. It bounds the heartbeats that a restart reads. */
const MAX_UNNOTED_ENTRIES = 256;

/**
 * A partition's log together with its cache, on the node that owns it.
 *
 * It keeps the log short with snapshots. A snapshot writes every record to the log again, in chunks that go between the
 * commits, and each chunk has its records as they are at that point of the log. So whoever reads from the first chunk
 * on needs no rule but to apply everything in order, and a snapshot that is never finished does no harm.
 */
export class CachedLog {
  /** When writes to the cache began to fail, as on a full disk. The next write that succeeds clears it. */
  cacheFailsSince: number | undefined;
  #cache: Cache | undefined;
  /** The commits that the log has and the cache has not. */
  #unfolded: Uint8Array[] = [];
  /** The number of the last commit that is in the cache or in `#unfolded`. */
  #number = 0;
  /** A failed commit may be in the log, or yet reach it. A snapshot chunk written after it would undo its changes. */
  #unsure = false;
  #snapshot: { sequence: number; bytes: number; next: string } | undefined;
  /** A snapshot is due, whatever the log's size, until the floor is beyond this sequence. */
  #dropUpTo = 0;
  /** Loads, commits and chunks happen one at a time. */
  readonly #one = new Slots(1);
  readonly #closed = new AbortController();

  constructor(
    private readonly partition: number,
    readonly log: PartitionLog,
    private readonly caches: Caches,
    private readonly sizes: SnapshotSizes,
  ) {}

  get cacheIsCorrupt(): boolean {
    return this.#cache?.corrupt === true;
  }

  /** Brings the cache up to the end of the log. After a rejection, call it again. */
  load(): Promise<StoredLog> {
    return this.#one.use(async () => {
      const { log } = this;
      this.#closed.signal.throwIfAborted();
      if (this.#cache?.intact && !this.#unsure) await this.#fold(this.#unfolded);
      else await this.#reload();
      return { number: this.#number, cursor: log.next.cursor, commits: [], file: this.#cache!.file, checked: true };
    });
  }

  /** The partition's records, to be read right after `load`. */
  get records(): Records {
    return new Records(this.partition, { number: this.#number, commits: [] }, this.#cache!.records);
  }

  /** Resolves to false if the partition is another node's. After a rejection, call it again with the same commit. */
  commit(commit: Omit<Commit, 'partition'>): Promise<boolean> {
    return this.#one.use(async () => {
      if (commit.number <= this.#number) return !this.log.ended;
      this.#unsure = true;
      if (!(await this.log.commit(commit))) return false;
      const commitBytes = commit.fold
        ? this.#unfolded.reduce((sum, { length }) => sum + length, commit.bytes.length)
        : 0;
      if (commit.fold) await this.#fold([commit.fold]);
      else this.#unfolded.push(commit.bytes);
      this.#number = commit.number;
      this.#unsure = false;
      // Only the partition's next commit waits for the snapshot. If that fails, it resumes after the next fold.
      if (commit.fold) this.#one.use(() => this.#continueSnapshot(commitBytes * SNAPSHOT_PACE)).catch(() => {});
      return true;
    });
  }

  /** Updates the cache and continues the snapshot of an idle partition. In a busy one, each fold does this. */
  tidy(chunks = IDLE_CHUNKS): Promise<void> {
    return this.#one.use(async () => {
      if (!this.#cache?.upTo || this.#unsure || this.log.ended || this.#closed.signal.aborted) return;
      const unnoted = this.log.sequence - this.#cache.upTo.sequence;
      if (this.#unfolded.length > 0 || unnoted > MAX_UNNOTED_ENTRIES) await this.#fold(this.#unfolded);
      await this.#continueSnapshot(chunks * this.sizes.chunkBytes);
    });
  }

  /**
   * As `Store.compact`. A snapshot takes the old entries out of the stream, but the server keeps their bytes for as long as
   * the same file has a later entry. So a whole file's worth of padding goes before the last snapshot. A small log gets it
   * in several rounds, each with a snapshot, so that it never needs much more room than it has.
   */
  async compact(replaced: (file: string) => void): Promise<void> {
    const { log, sizes } = this;
    const check = (): Promise<Cache> =>
      this.#one.use(async () => {
        if (log.ended || this.#closed.signal.aborted || !this.#cache?.upTo || this.#unsure)
          throw new CallboardError('STOPPED', `the log of partition ${this.partition} cannot be written now.`);
        return this.#cache;
      });
    for (let left = SERVER_BLOCK_BYTES; left > 0; ) {
      const padding = Math.min(left, Math.max(sizes.chunkBytes, (await check()).bytes));
      for (const end = left - padding; left > end && !log.ended; ) left -= await log.pad(sizes.chunkBytes);
      this.#dropUpTo = log.sequence;
      while (log.state.floor <= this.#dropUpTo) await check().then(() => this.tidy(1));
      await log.trim();
    }
    await (await check()).compact?.(replaced);
  }

  close(): Promise<void> {
    this.#closed.abort(new CallboardError('STOPPED', `partition ${this.partition} is no longer this node's.`));
    return this.#one.use(async () => this.#cache?.close());
  }

  async #reload(): Promise<void> {
    const { streams, address } = this.log.deps;
    await this.#cache?.close();
    this.#cache = undefined;
    const cache = await this.caches.open(this.partition).catch(this.#cacheFailed);
    const { sequence, state } = this.log;
    try {
      const target = { upTo: cache.upTo, clear: () => cache.clear(), apply: this.#apply.bind(this, cache) };
      await fillCache(target, streams, address.stream, { sequence, state }, this.#closed.signal);
    } catch (error) {
      await cache.close();
      throw error;
    }
    [this.#cache, this.#unfolded, this.#number, this.#unsure] = [cache, [], state.number, false];
  }

  /** Applies `commits`, which must be all that the cache lacks, and marks the cache as being at the log's end. */
  async #fold(commits: readonly Uint8Array[]): Promise<void> {
    await this.#apply(this.#cache!, commits, entryId(this.log.sequence, this.log.state));
    this.#unfolded = [];
  }

  async #apply(cache: Cache, commits: readonly Uint8Array[], upTo: EntryId): Promise<void> {
    await cache.apply(commits, upTo).catch(this.#cacheFailed);
    this.cacheFailsSince = undefined;
  }

  readonly #cacheFailed = (error: unknown): never => {
    this.cacheFailsSince ??= this.log.deps.elapsedMs();
    throw error;
  };

  /** Writes about `maxBytes` of a snapshot, if one is under way or due. */
  async #continueSnapshot(maxBytes: number): Promise<void> {
    const { log, sizes } = this;
    const cache = this.#cache!;
    if (this.#unsure || this.#unfolded.length > 0) return;
    if (this.#snapshot && this.#snapshot.sequence < this.#dropUpTo) this.#snapshot = undefined;
    const isDue = log.bytes > 2 * cache.bytes + sizes.slackBytes || log.state.floor <= this.#dropUpTo;
    if (!this.#snapshot && !isDue) return;
    this.#snapshot ??= { sequence: log.sequence, bytes: log.bytes, next: '' };
    for (let bytes = 0; this.#snapshot && bytes < maxBytes; ) {
      const snapshot: { sequence: number; bytes: number; next: string } = this.#snapshot;
      const { lines, next } = cache.chunk(snapshot.next, sizes.chunkBytes);
      // A failed append of the last chunk may still have moved the log's floor, so that chunk is never retried here.
      if (next === undefined) this.#snapshot = undefined;
      if (this.#closed.signal.aborted || !(await log.rewrite(lines, next === undefined ? snapshot : undefined))) return;
      snapshot.next = next ?? '';
      bytes += lines.length;
    }
    // Move the cache's `upTo` past the new floor. An entry below it is purged, and the cache would be thrown away.
    await this.#fold([]);
  }
}
