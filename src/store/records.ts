import { encodeLines, forEachLine } from './lines.js';
import type { Commit, FoldedRecords, StoredLog } from './store.js';
import { type Meter, Table } from './table.js';

/** The character that begins the lines of each table's records. These are part of the stored format. */
export const TABLES = {
  actors: 'a',
  recentCalls: 'b',
  calls: 'c',
  deadLetters: 'd',
  /** Only in format 1. See `format-1-shelves.ts`. */
  shelves: 'e',
  expiries: 'f',
  olderCalls: 'g',
  heldMail: 'h',
  index: 'i',
  buckets: 'j',
  kept: 'k',
  refiled: 'l',
  marks: 'm',
  answers: 'n',
  outbox: 'o',
  meta: 'p',
  mailboxes: 'q',
  remembered: 'r',
  signatures: 's',
  wakes: 't',
  audit: 'u',
  letterGroups: 'v',
  deadlines: 'w',
  purges: 'x',
  subscriptions: 'A',
  backlogs: 'B',
  attachments: 'C',
  history: 'y',
  /** What must happen once to each actor: its `autostart`, and the broadcasts that are under way. */
  once: 'z',
} as const;

/** How large a log may grow before a fold. */
export const MAX_FOLD_BYTES = 2 * 2 ** 20;
// Each commit costs something to keep and to read back, however small it is.
const COMMIT_OVERHEAD_BYTES = 256;

export type Tables = Pick<Records, 'table'>;

/** All the records of one partition. It gathers their changes into commits, and decides when to fold. */
export class Records {
  readonly #tables = new Map<string, Table>();
  /** The number of the last commit that was taken, and of the last that is safe. */
  last: number;
  lastCommitted: number;
  #logBytes = 0;
  #folding = false;
  #mustFold = false;

  constructor(
    readonly partition: number,
    log: Pick<StoredLog, 'number' | 'commits'>,
    private readonly folded: FoldedRecords,
    meter?: Meter,
  ) {
    for (const letter of Object.values(TABLES)) this.#tables.set(letter, new Table(letter, partition, folded, meter));
    this.last = this.lastCommitted = log.number;
    folded.refresh();
    for (const bytes of log.commits) {
      this.#logBytes += bytes.length + COMMIT_OVERHEAD_BYTES;
      forEachLine(bytes, (letter, key, value) => this.#tables.get(letter)!.apply(key, value));
    }
  }

  table(name: keyof typeof TABLES): Table {
    return this.#tables.get(TABLES[name])!;
  }

  /** The tables as the last commit left them, for one read. */
  asCommitted(): Tables {
    return { table: (name) => this.table(name).asCommitted() };
  }

  get changed(): boolean {
    for (const table of this.#tables.values()) if (table.changed) return true;
    return this.#mustFold;
  }

  /** Makes sure that there is a next commit, and that it brings a fold. */
  foldNext(): void {
    this.#mustFold = true;
  }

  /** Whether a fold would free memory. */
  get unfolded(): boolean {
    return this.#logBytes > 0;
  }

  /** The next commit, with a fold if the log has passed `foldBytes`. Call `committed` before taking another. */
  takeCommit(cursor = 0, foldBytes = MAX_FOLD_BYTES, othersFold = false): Commit {
    const tables = [...this.#tables.values()];
    const bytes = encodeLines(tables.filter(({ changed }) => changed).map((table) => table.takeChanges()));
    const commit: Commit = { partition: this.partition, number: ++this.last, bytes, cursor };
    this.#logBytes += bytes.length + COMMIT_OVERHEAD_BYTES;
    // Partitions fill at the same rate, and folding them all at once would need memory for a second copy of each. So if
    // another partition folds in this group (`othersFold`), this one waits until its log is twice the limit.
    this.#folding = this.#mustFold || this.#logBytes > foldBytes * (othersFold ? 2 : 1);
    this.#mustFold = false;
    if (!this.#folding) return commit;
    this.#logBytes = 0;
    return { ...commit, fold: encodeLines(tables.map((table) => table.takeFold())) };
  }

  committed(): void {
    this.lastCommitted = this.last;
    if (this.#folding) this.folded.refresh();
    for (const table of this.#tables.values()) table.committed(this.#folding);
    this.#folding = false;
  }
}
