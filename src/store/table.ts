import { orderOf } from './key-order.js';
import { line } from './lines.js';
import { SortedKeys } from './sorted-keys.js';
import type { FoldedRecords } from './store.js';

/** Changes by key. `null` marks a deleted record, and hides any value that the folded records still have. */
type Layer = Map<string, string | null>;

/** Adds up the size of what is waiting for a shard's next commit. */
export interface Meter {
  bytes: number;
}

/** How many keys `walk` reads at a time. */
const WALK_KEYS = 256;
/** How much `stepwise` reads at a time. */
const STEP_KEYS = 64;
const STEP_BYTES = 128 * 1024;

/** One kind of record in one partition, as it will be after the next commit. */
export class Table {
  /** The changes committed since the last fold. */
  #recent: Layer = new Map();
  /** The changes in the commit that is being stored. */
  #committing: Layer | undefined;
  #changed: Layer = new Map();
  /** The sorted keys of the three layers above. It is built when the table is first read in order. */
  #order: SortedKeys | undefined;
  /** The table whose `#order` is used: this one or, for a view from `asCommitted`, the original. */
  #source: Table = this;
  #writes = 0;

  constructor(
    readonly letter: string,
    private readonly partition: number,
    private readonly folded: FoldedRecords,
    private readonly meter: Meter = { bytes: 0 },
  ) {}

  get changed(): boolean {
    return this.#changed.size > 0;
  }

  get(key: string): string | undefined {
    const value = this.#held(key);
    return value === undefined ? this.folded.get(this.partition, this.letter, key) : (value ?? undefined);
  }

  put(key: string, value: string): void {
    this.#writes++;
    this.#changed.set(key, value);
    this.meter.bytes += key.length + value.length;
    if (this.#order?.outgrown) this.#order = undefined;
    this.#order?.add(key);
  }

  delete(key: string): void {
    this.#writes++;
    this.#changed.set(key, null);
    this.meter.bytes += key.length;
  }

  /** Takes in a change that is already in the log. */
  apply(key: string, value: string | null): void {
    this.#recent.set(key, value);
  }

  /** A read-only view of the table as the last commit left it. It is valid only until this table next changes. */
  asCommitted(): Table {
    const view = new Table(this.letter, this.partition, this.folded);
    view.#recent = this.#recent;
    view.#source = this;
    return view;
  }

  /** The records with keys beyond `from`, in order or in reverse. */
  *ordered(from = '', reverse = false): Generator<[key: string, value: string]> {
    const layers = this.#layers();
    const source = this.#source;
    source.#order ??= new SortedKeys(source.#heldKeys());
    const keys = source.#order.beyond(from, reverse);
    let key = keys.next().value;
    const held = (): [string, string][] => {
      const [name, value] = [key!, this.#held(key!)];
      key = keys.next().value;
      return typeof value === 'string' ? [[name, value]] : [];
    };
    for (const record of this.folded.scan(this.partition, this.letter, from, reverse)) {
      const order = orderOf(record[0]);
      while (key !== undefined && (reverse ? orderOf(key) > order : orderOf(key) < order)) yield* held();
      if (!layers.some((layer) => layer.has(record[0]))) yield record;
    }
    while (key !== undefined) yield* held();
  }

  /** As `ordered`, for work during which the table may change. Each record has the value that it has at that moment. */
  *stepwise(from = ''): Generator<[key: string, value: string]> {
    for (let after = from; ; ) {
      const [records, writes] = [[] as [string, string][], this.#writes];
      let bytes = 0;
      for (const record of this.ordered(after)) {
        bytes += record[1].length;
        if (records.push(record) === STEP_KEYS || bytes >= STEP_BYTES) break;
      }
      if (records.length === 0) return;
      for (const [key, read] of records) {
        const value = this.#writes === writes ? read : this.get(key);
        if (value !== undefined) yield [key, value];
        after = key;
      }
    }
  }

  /**
   * Every record, in no order, for work that spans many commits: the table may change between any two records. A record
   * that exists throughout is yielded at least once, with the value that it has at that moment.
   */
  *walk(): Generator<[key: string, value: string]> {
    let keys = this.#heldKeys();
    let after = '';
    do {
      for (const key of keys) {
        const value = this.get(key);
        if (value !== undefined) yield [key, value];
      }
      keys = [];
      for (const [key] of this.folded.scan(this.partition, this.letter, after)) {
        after = key;
        if (keys.push(key) === WALK_KEYS) break;
      }
    } while (keys.length > 0);
  }

  /** The lines of the next commit. */
  takeChanges(): Iterable<string> {
    this.#committing = this.#changed;
    this.#changed = new Map();
    return linesOf(this.letter, this.#committing);
  }

  /** The lines of a fold, to be called after `takeChanges`. */
  *takeFold(): Iterable<string> {
    for (const [key, value] of this.#recent) if (!this.#committing?.has(key)) yield line(this.letter, key, value);
    yield* linesOf(this.letter, this.#committing ?? []);
  }

  /** To be called when the commit is safe, and before the next is taken. */
  committed(withFold: boolean): void {
    if (withFold) [this.#order, this.#recent] = [undefined, new Map()];
    else if (this.#committing) for (const [key, value] of this.#committing) this.#recent.set(key, value);
    this.#committing = undefined;
  }

  #held(key: string): string | null | undefined {
    let value = this.#changed.get(key);
    if (value === undefined) value = this.#committing?.get(key);
    return value === undefined ? this.#recent.get(key) : value;
  }

  #heldKeys(): string[] {
    return [...new Set(this.#layers().flatMap((layer) => [...layer.keys()]))];
  }

  #layers(): Layer[] {
    return this.#committing ? [this.#changed, this.#committing, this.#recent] : [this.#changed, this.#recent];
  }
}

function* linesOf(letter: string, records: Iterable<[key: string, value: string | null]>): Iterable<string> {
  for (const [key, value] of records) yield line(letter, key, value);
}
