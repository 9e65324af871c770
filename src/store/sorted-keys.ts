import { orderOf } from './key-order.js';

/** A list of keys, in the store's order, that is cheap to add to: new keys are merged in only when it is next read. */
export class SortedKeys {
  /** Both lists hold `orderOf(key)`, which is nearly always the key. `#unusual` maps the rest back to their keys. */
  #sorted: string[] = [];
  #added: string[] = [];
  readonly #unusual = new Map<string, string>();

  constructor(keys: string[]) {
    for (const key of keys) this.add(key);
  }

  /** Whether so many keys were added since the last read that rebuilding the list is as cheap as merging them. */
  get outgrown(): boolean {
    return this.#added.length > this.#sorted.length + 1024;
  }

  add(key: string): void {
    const order = orderOf(key);
    if (order !== key) this.#unusual.set(order, key);
    this.#added.push(order);
  }

  /** The keys after `key` in order or, with `reverse`, those before it in reverse order. */
  *beyond(key: string, reverse: boolean): Generator<string, undefined> {
    if (this.#added.length > 0) this.#sorted = merged(this.#sorted, this.#added.splice(0).sort());
    const [keys, from] = [this.#sorted, orderOf(key)];
    const keyAt = (index: number): string => this.#unusual.get(keys[index]!) ?? keys[index]!;
    let [low, high] = [0, keys.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (reverse ? keys[middle]! < from : keys[middle]! <= from) low = middle + 1;
      else high = middle;
    }
    if (reverse) while (low > 0) yield keyAt(--low);
    else while (low < keys.length) yield keyAt(low++);
  }
}

/** Merges sorted lists without duplicates. Most keys are rising ids, which are appended to `old` with no copy. */
function merged(old: string[], added: string[]): string[] {
  const appends = (old.at(-1) ?? '') <= added[0]!;
  const keys = appends ? old : [];
  let next = 0;
  for (const key of added) {
    while (!appends && next < old.length && old[next]! <= key) keys.push(old[next++]!);
    if (keys.at(-1) !== key) keys.push(key);
  }
  while (!appends && next < old.length) keys.push(old[next++]!);
  return keys;
}
