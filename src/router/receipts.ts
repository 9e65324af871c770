import type { Clock } from '../base/clock.js';
import { type Deferred, deferred } from '../base/deferred.js';
import { Queue } from '../base/queue.js';

const AT_ONCE = 128;

/**
 * Tells producers that their events are accepted, a few in each turn of the event loop. Most send again at once, and
 * thousands of them would keep the host from its commits and calls for a tenth of a second.
 */
export class Receipts {
  readonly #slices = new Queue<Deferred>();
  /** How many are in the last slice, or have been told in this turn if there is none. */
  #count = 0;
  #open = false;

  constructor(private readonly clock: Clock) {}

  /** Returns a promise if the producer is to be told in a later turn. */
  next(): Promise<void> | undefined {
    if (this.#open) return undefined;
    if (this.#count++ === 0) this.clock.soon(this.#turn);
    if (this.#count > AT_ONCE) {
      this.#slices.push(deferred());
      this.#count = 1;
    }
    return this.#slices.at(this.#slices.size - 1)?.promise;
  }

  /** Tells all at once from now on, for a system that is stopping. */
  open(): void {
    this.#open = true;
    while (this.#slices.size > 0) this.#slices.shift()!.resolve();
  }

  readonly #turn = (): void => {
    this.#slices.shift()?.resolve();
    if (this.#slices.size > 0) this.clock.soon(this.#turn);
    else this.#count = 0;
  };
}
