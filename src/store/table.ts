import { line } from './lines.js';
import type { FoldedRecords } from './store.js';

/** `null` is a record that was deleted, and that the folded records may still have. */
type Layer = Map<string, string | null>;

/** Has all the records of a table in a form of its own, and can give them again for a fold. */
export interface Keeper {
  /** About the size of their keys and values. */
  readonly storedBytes: number;
  storedRecords(): Iterable<[key: string, value: string]>;
}

/** One kind of record in one partition, as it will be after the next commit. */
export class Table {
  #heldBytes = 0;
  #keeper: Keeper | undefined;
  /** Since the last fold; without folded records to read from, everything. */
  #recent: Layer = new Map();
  /** In a fold that is not yet committed. */
  #folding: Layer | undefined;
  #changed: Layer = new Map();

  constructor(
    readonly letter: string,
    private readonly partition: number,
    private readonly folded: FoldedRecords | undefined,
  ) {}

  get changed(): boolean {
    return this.#changed.size > 0;
  }

  /** The size of the records that are held in memory. */
  get heldBytes(): number {
    return this.#keeper?.storedBytes ?? this.#heldBytes;
  }

  /** Spares the heap a second copy of the records. From here on the table takes changes, but must not be read. */
  leaveTo(keeper: Keeper): void {
    if (this.folded) return;
    this.#keeper = keeper;
    this.#recent = new Map();
  }

  get(key: string): string | undefined {
    let value = this.#changed.get(key);
    if (value === undefined) value = this.#recent.get(key);
    if (value === undefined) value = this.#folding?.get(key);
    return value === undefined ? this.folded?.get(this.partition, this.letter, key) : (value ?? undefined);
  }

  put(key: string, value: string): void {
    this.#changed.set(key, value);
  }

  delete(key: string): void {
    this.#changed.set(key, null);
  }

  /** Takes in a change that is already in the log. */
  apply(key: string, value: string | null): void {
    if (this.#keeper) return;
    if (this.folded) {
      this.#recent.set(key, value);
      return;
    }
    const previous = this.#recent.get(key);
    if (typeof previous === 'string') this.#heldBytes -= key.length + previous.length;
    if (value === null) {
      this.#recent.delete(key);
    } else {
      this.#recent.set(key, value);
      this.#heldBytes += key.length + value.length;
    }
  }

  /** Every record whose key begins with `prefix`, in no order. The table must not change meanwhile. */
  *all(prefix = ''): Generator<[key: string, value: string]> {
    const layers = this.#layers();
    for (const [depth, layer] of layers.entries()) {
      const above = layers.slice(0, depth);
      for (const [key, value] of layer) {
        if (value !== null && key.startsWith(prefix) && !above.some((newer) => newer.has(key))) yield [key, value];
      }
    }
    for (const record of this.folded?.within(this.partition, this.letter, prefix) ?? []) {
      if (!layers.some((layer) => layer.has(record[0]))) yield record;
    }
  }

  /** The records with keys beyond `from`, in order or in reverse. It is for tables whose keys are ASCII. */
  *ordered(from = '', reverse = false): Generator<[key: string, value: string]> {
    const precedes = (a: string, b: string): boolean => (reverse ? a > b : a < b);
    const keys = [
      ...new Set(this.#layers().flatMap((layer) => [...layer.keys()].filter((key) => precedes(from, key)))),
    ].sort();
    if (reverse) keys.reverse();
    let next = 0;
    const held = (key: string): [string, string][] => {
      const value = this.get(key);
      return value === undefined ? [] : [[key, value]];
    };
    for (const record of this.folded?.scan(this.partition, this.letter, from, reverse) ?? []) {
      while (next < keys.length && precedes(keys[next]!, record[0])) yield* held(keys[next++]!);
      if (keys[next] !== record[0]) yield record;
    }
    while (next < keys.length) yield* held(keys[next++]!);
  }

  /** The lines of the next commit. */
  takeChanges(): string {
    let text = '';
    for (const [key, value] of this.#changed) {
      text += line(this.letter, key, value);
      this.apply(key, value);
    }
    this.#changed = new Map();
    return text;
  }

  /** The lines of a fold, to be called after `takeChanges`. */
  takeFold(): Iterable<string> {
    const records = this.#keeper?.storedRecords() ?? this.#recent;
    if (this.folded) {
      this.#folding = this.#recent;
      this.#recent = new Map();
    }
    return linesOf(this.letter, records);
  }

  foldCommitted(): void {
    this.#folding = undefined;
  }

  #layers(): Layer[] {
    return this.#folding ? [this.#changed, this.#recent, this.#folding] : [this.#changed, this.#recent];
  }
}

function* linesOf(letter: string, records: Iterable<[key: string, value: string | null]>): Iterable<string> {
  for (const [key, value] of records) yield line(letter, key, value);
}
