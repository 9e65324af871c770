/** The same numbers for the same seed, from a Weyl sequence through MurmurHash3's finalizer. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = seed | 0;
  }

  /** From 0 up to, but not, 1. */
  fraction(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** Both ends included. */
  integer(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<Item>(items: ArrayLike<Item>): Item {
    return items[this.integer(0, items.length - 1)]!;
  }

  word(length: number, letters = 'abcdefghijklmnopqrstuvwxyz'): string {
    let word = '';
    while (word.length < length) word += this.pick(letters);
    return word;
  }
}
