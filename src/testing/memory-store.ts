import { forEachLine } from '../store/lines.js';
import { SortedKeys } from '../store/sorted-keys.js';
import type { Commit, OpenFolded, Store, StoredLog } from '../store/store.js';

/** A store for shards that run in this thread. It has no I/O, so it keeps to a virtual clock. */
export class MemoryStore implements Store {
  readonly #logs: StoredLog[] = [];
  /** The folded records, by partition and table. */
  readonly #tables = new Map<string, { rows: Map<string, string>; order?: SortedKeys | undefined }>();

  async load(partition: number): Promise<StoredLog> {
    const { number = 0, commits = [] } = this.#logs[partition] ?? {};
    return { number, commits: [...commits], file: 'memory' };
  }

  async commit(commits: readonly Commit[]): Promise<void> {
    for (const { partition, number, bytes, fold } of commits) {
      const log = this.#logs[partition] ?? { number, commits: [], file: 'memory' };
      if (number <= (this.#logs[partition]?.number ?? 0)) continue;
      log.commits.push(bytes);
      this.#logs[partition] = { ...log, number, ...(fold && { commits: [] }) };
      forEachLine(fold ?? new Uint8Array(), (letter, key, value) => {
        const { rows = new Map() } = this.#tables.get(partition + letter) ?? {};
        if (value === null) rows.delete(key);
        else rows.set(key, value);
        this.#tables.set(partition + letter, { rows });
      });
    }
  }

  readonly openFolded: OpenFolded = () => ({
    get: (partition, letter, key) => this.#tables.get(partition + letter)?.rows.get(key),
    scan: (partition, letter, from, reverse = false) => this.#scan(partition + letter, from, reverse),
    refresh() {},
    close() {},
  });

  *#scan(name: string, from: string, reverse: boolean): Generator<[key: string, value: string]> {
    const table = this.#tables.get(name);
    if (!table) return;
    table.order ??= new SortedKeys([...table.rows.keys()]);
    for (const key of table.order.beyond(from, reverse)) yield [key, table.rows.get(key)!];
  }
}
