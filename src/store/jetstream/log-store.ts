import { CallboardError } from '../../base/errors.js';
import type { Commit, Store, StoredLog } from '../store.js';
import type { Caches } from './cache.js';
import { CachedLog, SNAPSHOT_SIZES } from './cached-log.js';
import type { PartitionLog } from './partition-log.js';

/** The JetStream store: the logs of the partitions that this node has claimed, each with its cache. */
export class LogStore implements Store {
  readonly logs = new Map<number, CachedLog>();

  constructor(
    readonly caches: Caches,
    private readonly sizes = SNAPSHOT_SIZES,
  ) {}

  /** Takes in a log that this node has claimed. */
  add(partition: number, log: PartitionLog): CachedLog {
    const cached = this.logs.get(partition) ?? new CachedLog(partition, log, this.caches, this.sizes);
    this.logs.set(partition, cached);
    return cached;
  }

  async remove(partition: number): Promise<void> {
    const cached = this.logs.get(partition);
    this.logs.delete(partition);
    await cached?.close();
  }

  async load(partition: number): Promise<StoredLog> {
    const log = this.logs.get(partition);
    if (log) return log.load();
    throw new CallboardError('STORE_FAILED', `partition ${partition} is no longer this node's.`);
  }

  /** Drops a commit to a partition that another node has taken. By then `onDeposed` has told this node of the loss. */
  async commit(commits: readonly Commit[]): Promise<void> {
    const outcomes = await Promise.allSettled(commits.map((commit) => this.logs.get(commit.partition)?.commit(commit)));
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }

  async compact(partitions: readonly number[], replaced: (file: string) => void): Promise<void> {
    for (const partition of partitions) {
      const log = this.logs.get(partition);
      if (!log) throw new CallboardError('STOPPED', `partition ${partition} is no longer this node's.`);
      await log.compact(replaced);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.logs.keys()].map((partition) => this.remove(partition)));
    await this.caches.close();
  }
}
