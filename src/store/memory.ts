import type { Commit, Store, StoredLog } from './store.js';

/** Keeps the logs in the host thread's memory. They outlive a shard, but not the process. */
export class MemoryStore implements Store {
  readonly #logs = new Map<number, StoredLog>();

  async load(partition: number): Promise<StoredLog> {
    const log = this.#logs.get(partition);
    return { number: log?.number ?? 0, commits: [...(log?.commits ?? [])] };
  }

  async commit(commits: readonly Commit[]): Promise<void> {
    for (const { partition, number, bytes, fold } of commits) {
      const log = this.#logs.get(partition) ?? { number: 0, commits: [] };
      if (number <= log.number) continue;
      if (fold) log.commits = [fold];
      else log.commits.push(bytes);
      log.number = number;
      this.#logs.set(partition, log);
    }
  }

  async close(): Promise<void> {}
}
