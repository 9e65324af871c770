import { forEachLine } from '../../src/store/lines.js';
import { TABLES } from '../../src/store/records.js';
import type { Commit, FoldedRecords, StoredLog } from '../../src/store/store.js';

type Rows = Map<string, string>;

/** A put and a delete that leave nothing but a log of nearly the length at which a shard folds it. */
const PADDING = Buffer.from(`${TABLES.meta}padding\t${'x'.repeat(2 * 2 ** 20 - 4096)}\n${TABLES.meta}padding\n`);

function apply(tables: Map<string, Rows>, { partition, bytes }: Commit): void {
  forEachLine(bytes, (table, key, value) => {
    const rows = tables.get(`${partition}${table}`) ?? new Map();
    tables.set(`${partition}${table}`, rows);
    if (value === null) rows.delete(key);
    else rows.set(key, value);
  });
}

/** What survives a crash. With `keyed`, a fold moves records out of the log, as it does in the embedded store. */
export class Disk {
  folds = 0;
  onWrite: (() => void) | undefined;
  readonly #logs = new Map<number, StoredLog>();
  /** The net effect of every commit, which only the checks read. */
  readonly #truth = new Map<string, Rows>();
  /** Replaced at each fold, so that a reader sees the old one until it refreshes. */
  #folded = new Map<string, Rows>();

  constructor(readonly keyed: boolean) {}

  read(partition: number, padded: boolean): StoredLog {
    const { number = 0, commits = [] } = this.#logs.get(partition) ?? {};
    return { number, commits: padded ? [...commits, PADDING] : [...commits] };
  }

  write(commit: Commit): void {
    const { partition, number, bytes, fold } = commit;
    const log = this.#logs.get(partition) ?? { number: 0, commits: [] };
    if (number <= log.number) return;
    if (number > log.number + 1) throw new Error(`commit ${number} of partition ${partition} follows ${log.number}`);
    if (fold) this.folds++;
    if (fold && this.keyed) {
      this.#folded = structuredClone(this.#folded);
      apply(this.#folded, commit);
    } else if (fold) {
      for (const table of Object.values(TABLES)) this.#truth.delete(`${partition}${table}`);
    }
    apply(this.#truth, commit);
    this.#logs.set(partition, { number, commits: fold ? (this.keyed ? [] : [bytes]) : [...log.commits, bytes] });
    this.onWrite?.();
  }

  /** The records of one table, in every partition. */
  rows(table: keyof typeof TABLES): [key: string, value: string][] {
    return [...this.#truth].flatMap(([name, rows]) => (name.endsWith(TABLES[table]) ? [...rows] : []));
  }

  reader(): FoldedRecords | undefined {
    if (!this.keyed) return undefined;
    let tables = this.#folded;
    return {
      get: (partition, table, key) => tables.get(`${partition}${table}`)?.get(key),
      scan: (partition, table, after) =>
        [...(tables.get(`${partition}${table}`) ?? [])]
          .filter(([key]) => key > after)
          .sort(([a], [b]) => (a < b ? -1 : 1)),
      within: (partition, table, prefix) =>
        [...(tables.get(`${partition}${table}`) ?? [])].filter(([key]) => key.startsWith(prefix)),
      refresh: () => {
        tables = this.#folded;
      },
    };
  }
}
