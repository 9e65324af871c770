import { realClock, sleep } from '../base/clock.js';
import { type Deferred, deferred } from '../base/deferred.js';

type Needless = (subject: string) => boolean;

const RETRY_MS = 100;

/**
 * Those who wait for a reader to reach the present end of its stream. The server is asked for that end once for all who
 * come together. Whoever comes while it is being asked needs the next answer, because this one may be too old for them.
 */
export class CatchUps {
  #gathering: { needless: Needless[]; reached: Deferred<boolean> } | undefined;
  /** Those whose last sequence is known, oldest first. */
  readonly #waiting: { last: number; reached: Deferred<boolean> }[] = [];
  #asking = false;
  #stopped = false;

  /** `findLast` gives the last sequence that the reader must have, and `next` the first that it has not had. */
  constructor(
    private readonly findLast: (needless: Needless) => Promise<number>,
    private readonly next: () => number,
  ) {}

  /** The sequence that the oldest of them waits for. */
  get awaited(): number | undefined {
    return this.#waiting[0]?.last;
  }

  add(needless: Needless): Promise<boolean> {
    this.#gathering ??= { needless: [], reached: deferred() };
    this.#gathering.needless.push(needless);
    if (!this.#asking) void this.#askAll();
    return this.#gathering.reached.promise;
  }

  /** To be called when the reader has got further. */
  check(): void {
    while ((this.awaited ?? Infinity) < this.next()) this.#waiting.shift()!.reached.resolve(true);
  }

  stop(): void {
    this.#stopped = true;
    for (const { reached } of this.#waiting.splice(0)) reached.resolve(false);
    this.#gathering?.reached.resolve(false);
  }

  async #askAll(): Promise<void> {
    this.#asking = true;
    // A listing or `idle` asks each partition at once.
    await new Promise(setImmediate);
    for (let round = this.#gathering; round && !this.#stopped; round = this.#gathering) {
      this.#gathering = undefined;
      const waiter = { last: Infinity, reached: round.reached };
      this.#waiting.push(waiter);
      const needless: Needless = (subject) => round.needless.every((one) => one(subject));
      // The reader meets the same failures, and reports them.
      const again = () => sleep(realClock, RETRY_MS).then(() => Infinity);
      while (waiter.last === Infinity && !this.#stopped) waiter.last = await this.findLast(needless).catch(again);
      this.check();
    }
    this.#asking = false;
  }
}
