import type { Random as Entropy } from 'fast-check';
import { Random } from '../samples/random.js';
import { type Choices, isList } from './world.js';

/** The chances of one run. They all follow from fast-check's generator, which the user's arbitraries draw on too. */
export class Dice extends Random {
  readonly #subsets = new Map<Choices, readonly unknown[]>();

  constructor(private readonly entropy: Entropy) {
    super(entropy.nextInt(0, 2 ** 31 - 1));
  }

  chance(share: number): boolean {
    return this.fraction() < share;
  }

  /** Each item with this chance, but at least one. */
  some<Item>(items: readonly Item[], share: number): Item[] {
    const kept = items.filter(() => this.chance(share));
    return kept.length > 0 || items.length === 0 ? kept : [this.pick(items)];
  }

  weighted<Item extends { weight: number }>(items: readonly Item[]): Item {
    let left = this.fraction() * items.reduce((sum, { weight }) => sum + weight, 0);
    for (const item of items) {
      left -= item.weight;
      if (left < 0) return item;
    }
    return items.at(-1)!;
  }

  /** A run keeps to a part of each list, so that its events meet in the same actors. With `widely`, it does not. */
  choose(choices: Choices, widely = false): unknown {
    if (!isList(choices)) return choices.generate(this.entropy as never, undefined).value;
    if (!this.#subsets.has(choices)) this.#subsets.set(choices, this.some(choices, this.pick([0.3, 0.6, 1])));
    return this.pick(widely ? choices : this.#subsets.get(choices)!);
  }

  /** From 1 to `most`, with each order of magnitude as likely as the next, and mostly round. */
  duration(most: number): number {
    const least = this.chance(0.1) ? 1 : Math.min(100, most);
    const exact = least * (most / least) ** this.fraction();
    return Math.min(Math.round(Number(exact.toPrecision(this.chance(0.8) ? 1 : 3))), most);
  }
}
