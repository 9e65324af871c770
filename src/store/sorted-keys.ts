/** A sorted list of keys that is cheap to add to: new keys are merged in only when it is next read. */
export class SortedKeys {
  #sorted: string[];
  #added: string[] = [];

  constructor(keys: string[]) {
    this.#sorted = merged([], keys.sort());
  }

  /** Whether so much was added since the last read that it is as cheap to make a new one then. */
  get outgrown(): boolean {
    return this.#added.length > this.#sorted.length + 1024;
  }

  add(key: string): void {
    this.#added.push(key);
  }

  /** The keys beyond `from`, in order or in reverse. */
  *beyond(from: string, reverse: boolean): Generator<string, undefined> {
    if (this.#added.length > 0) this.#sorted = merged(this.#sorted, this.#added.splice(0).sort());
    const keys = this.#sorted;
    let [low, high] = [0, keys.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (reverse ? keys[middle]! < from : keys[middle]! <= from) low = middle + 1;
      else high = middle;
    }
    if (reverse) while (low > 0) yield keys[--low]!;
    else while (low < keys.length) yield keys[low++]!;
  }
}

/** Each key once. Most keys are ids that only grow, and those are added to `old` itself with no copy. */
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
