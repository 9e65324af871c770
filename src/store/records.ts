import { encodeLines, forEachLine } from './lines.js';
import type { Commit, FoldedRecords, StoredLog } from './store.js';
import { Table } from './table.js';

/** The letter that begins each kind of record's line. They are part of the stored format. */
export const TABLES = {
  actors: 'a',
  recentCalls: 'b',
  calls: 'c',
  deadLetters: 'd',
  shelves: 'e',
  expiries: 'f',
  heldMail: 'h',
  marks: 'm',
  answers: 'n',
  outbox: 'o',
  meta: 'p',
  mailboxes: 'q',
  remembered: 'r',
  signatures: 's',
  wakes: 't',
  audit: 'u',
} as const;

/** How long a log may grow: before its records get keys of their own, or beyond what is needed to hold them. */
const FOLD_BYTES = { folded: 2 * 2 ** 20, resident: 256 * 1024 };
const CROWDED_FOLD_FACTOR = 2;
// Each commit costs something to keep and to read back, however small it is.
const COMMIT_OVERHEAD_BYTES = 256;

const encoder = new TextEncoder();

/** All the records of one partition. It gathers their changes into commits, and decides when to fold. */
export class Records {
  readonly #tables = new Map<string, Table>();
  #number: number;
  #logBytes = 0;
  #folding = false;
  #foldIsDue = false;

  constructor(
    readonly partition: number,
    log: StoredLog,
    private readonly folded: FoldedRecords | undefined,
  ) {
    for (const letter of Object.values(TABLES)) this.#tables.set(letter, new Table(letter, partition, folded));
    this.#number = log.number;
    folded?.refresh();
    for (const bytes of log.commits) {
      this.#logBytes += bytes.length + COMMIT_OVERHEAD_BYTES;
      forEachLine(bytes, (letter, key, value) => this.#tables.get(letter)!.apply(key, value));
    }
  }

  table(name: keyof typeof TABLES): Table {
    return this.#tables.get(TABLES[name])!;
  }

  get changed(): boolean {
    for (const table of this.#tables.values()) if (table.changed) return true;
    return this.#foldIsDue;
  }

  /** The log has grown by what the store itself writes there. */
  pad(entries: number): void {
    this.#logBytes += entries * COMMIT_OVERHEAD_BYTES;
    this.#foldIsDue = this.#isLong();
  }

  /** The next commit. `committed` must be called before there is another. */
  takeCommit(cursor = 0, othersFold = false): Commit {
    let text = '';
    for (const table of this.#tables.values()) if (table.changed) text += table.takeChanges();
    this.#logBytes += text.length + COMMIT_OVERHEAD_BYTES;
    // Partitions fill at the same rate, and folding them all at once would need room for a second copy of each.
    this.#folding = this.#isLong(othersFold ? CROWDED_FOLD_FACTOR : 1);
    this.#foldIsDue = false;
    if (this.#folding) this.#logBytes = this.#heldBytes();
    return {
      partition: this.partition,
      number: ++this.#number,
      bytes: this.#folding ? this.#takeFold() : encoder.encode(text),
      fold: this.#folding,
      cursor,
    };
  }

  committed(): void {
    if (!this.#folding) return;
    this.#folding = false;
    this.folded?.refresh();
    for (const table of this.#tables.values()) table.foldCommitted();
  }

  #takeFold(): Uint8Array {
    return encodeLines(Array.from(this.#tables.values(), (table) => table.takeFold()));
  }

  // Where a fold writes every record, it waits until half the log is dead, so each byte is rewritten about once.
  #isLong(factor = 1): boolean {
    return this.#logBytes > factor * (FOLD_BYTES[this.folded ? 'folded' : 'resident'] + 2 * this.#heldBytes());
  }

  #heldBytes(): number {
    let bytes = 0;
    for (const table of this.#tables.values()) bytes += table.heldBytes;
    return bytes;
  }
}
