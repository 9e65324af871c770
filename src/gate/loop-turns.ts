import type { Clock } from '../base/clock.js';

/** Tells a promise that waited for I/O from one that only waited behind other microtasks, such as tools that compute. */
export class LoopTurns {
  #number = 0;
  #watching = false;

  constructor(private readonly clock: Clock) {}

  /** Returns a function that says whether the event loop has turned since. */
  mark(): () => boolean {
    const number = this.#number;
    if (!this.#watching) {
      this.#watching = true;
      this.clock.soon(() => {
        this.#watching = false;
        this.#number++;
      });
    }
    return () => this.#number !== number;
  }

  /** Resolves in a task of its own, so that no other microtask lies between those that follow. */
  next(): Promise<void> {
    return new Promise((resolve) => this.clock.soon(resolve));
  }
}
