import assert from 'node:assert/strict';
import type { System } from 'callboard';
import { inLanes } from '../processes/send-all.js';

export interface Sizes {
  /** The orders that are running. */
  actors: number;
  watchers: number;
  page: number;
}

const NOTE = { type: 'note' };
const padded = (number: number): string => String(number).padStart(7, '0');

/** The orders in a system, by number, and what each must hold. Their keys sort as their numbers do. */
export class Orders {
  /** How many are disputed, how many closed, how many have `-vip` in their keys, and how many a customer has. */
  readonly rare: number;
  readonly total: number;
  readonly notes: Uint32Array;
  purged = 0;
  readonly #stride: number;
  #picks = 0;

  constructor(
    readonly system: System,
    readonly sizes: Sizes,
  ) {
    this.rare = 2 * sizes.page;
    this.total = sizes.actors + this.rare;
    this.#stride = this.total / this.rare;
    this.notes = new Uint32Array(this.total);
  }

  customerOf = (number: number): string => `c${padded(Math.floor(number / this.rare))}/`;
  keyOf = (number: number): string => this.customerOf(number) + padded(number) + (this.isVip(number) ? '-vip' : '');
  isVip = (number: number): boolean => number % this.#stride === 2;
  stateOf = (number: number): string => ['closed', 'disputed'][number % this.#stride] ?? 'open';

  where(matches: (number: number) => boolean): number[] {
    const numbers: number[] = [];
    for (let number = 0; number < this.total; number++) if (matches(number)) numbers.push(number);
    return numbers;
  }

  /** That many running orders, evenly spread. */
  spread(count: number): number[] {
    return Array.from({ length: count }, (_, nth) => this.#running((nth * this.sizes.actors) / count));
  }

  /** A running order, far from the last one. None comes twice until all have, as the step is a prime. */
  pick(): number {
    return this.#running((++this.#picks * 7919) % this.sizes.actors);
  }

  async fill(): Promise<void> {
    await inLanes(0, this.total, (number) => {
      const type = { closed: 'close', disputed: 'dispute' }[this.stateOf(number)];
      return type ? this.system.send('order', this.keyOf(number), { type }) : this.note(number);
    });
    await this.system.idle();
  }

  note(number: number): Promise<void> {
    this.notes[number]!++;
    return this.system.send('order', this.keyOf(number), NOTE);
  }

  checkNotes(number: number, view: { context: Record<string, unknown> } | undefined): void {
    assert.equal(view?.context.notes, this.notes[number], `the notes of ${this.keyOf(number)}`);
  }

  async checkStored(numbers: number[]): Promise<void> {
    await inLanes(0, numbers.length, async (nth) =>
      this.checkNotes(numbers[nth]!, await this.system.inspect('order', this.keyOf(numbers[nth]!))),
    );
  }

  #running(nth: number): number {
    return nth + Math.floor(nth / (this.#stride - 1)) + 1;
  }
}
