import { TABLES } from '../../src/store/records.js';
import type { Commit, OpenFolded, StoredLog } from '../../src/store/store.js';
import { applied, type Rows, readerOf } from './rows.js';

/** What survives a crash. A fold moves records out of the log, as it does in the embedded store. */
export class Disk {
  folds = 0;
  onWrite: (() => void) | undefined;
  readonly #logs = new Map<number, StoredLog>();
  /** The net effect of every commit, which only the checks read. */
  truth: Rows = new Map();
  #folded: Rows = new Map();

  read(partition: number): StoredLog {
    const { number = 0, commits = [] } = this.#logs.get(partition) ?? {};
    return { number, commits: [...commits], file: 'store' };
  }

  write(commit: Commit): void {
    const { partition, number, bytes, fold } = commit;
    const log = this.#logs.get(partition) ?? { number: 0, commits: [] };
    if (number <= log.number) return;
    if (number > log.number + 1) throw new Error(`commit ${number} of partition ${partition} follows ${log.number}`);
    if (fold) this.folds++;
    if (fold) this.#folded = applied(this.#folded, partition, [fold]);
    this.truth = applied(this.truth, partition, [bytes]);
    this.#logs.set(partition, { number, commits: fold ? [] : [...log.commits, bytes] });
    this.onWrite?.();
  }

  /** The records of one table, in every partition. */
  rows(table: keyof typeof TABLES): [key: string, value: string][] {
    return [...this.truth].flatMap(([name, rows]) => (name.endsWith(TABLES[table]) ? [...rows] : []));
  }

  readonly openFolded: OpenFolded = () => ({ ...readerOf(() => this.#folded), close() {} });
}
