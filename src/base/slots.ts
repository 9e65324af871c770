import { Queue } from './queue.js';

/** Bounds how many pieces of work run at once. The rest go in the order in which they came. */
export class Slots {
  readonly #waiting = new Queue<() => void>();

  constructor(private free: number) {}

  async use<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.free++;
    }
  }
}
