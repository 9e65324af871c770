import { realClock, sleep } from '../base/clock.js';
import { type Deferred, deferred } from '../base/deferred.js';

type Needless = (subject: string) => boolean;

const RETRY_MS = 100;

/**
 * The callers that wait for a reader to reach the present end of its stream. Callers that arrive together share one
 * request for that end. A caller that arrives during a request waits for the next, since this answer may predate it.
 */
export class CatchUps {
  #gathering: { needless: Needless[]; reached: Deferred<boolean> } | undefined;
  /** One waiter for each request, oldest first. `last` is Infinity until the server has answered. */
  readonly #waiting: { last: number; reached: Deferred<boolean> }[] = [];
  #asking = false;
  #stopped = false;

  /** `findLast` gives the last sequence that the reader must reach, and `next` the first that it has not read. */
  constructor(
    private readonly findLast: (needless: Needless) => Promise<number>,
    private readonly next: () => number,
  ) {}

  /** The sequence that the oldest waiter needs the reader to reach. */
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
    // A listing or `idle` calls `add` for every partition at once. Waiting a moment lets them share one request.
    await new Promise(setImmediate);
    for (let round = this.#gathering; round && !this.#stopped; round = this.#gathering) {
      this.#gathering = undefined;
      const waiter = { last: Infinity, reached: round.reached };
      this.#waiting.push(waiter);
      const needless: Needless = (subject) => round.needless.every((one) => one(subject));
      // Failures are retried silently, because the reader runs into the same ones and reports them.
      const again = () => sleep(realClock, RETRY_MS).then(() => Infinity);
      while (waiter.last === Infinity && !this.#stopped) waiter.last = await this.findLast(needless).catch(again);
      this.check();
    }
    this.#asking = false;
  }
}
