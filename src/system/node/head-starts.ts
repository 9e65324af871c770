import { type Clock, within } from '../../base/clock.js';

/** Events do not wait longer, because `send` must work while a partition has no owner. */
const MAX_WAIT_MS = 1000;

/**
 * In a cluster a read and an event travel by different ways, and the event may be quicker. Whoever begins to follow an
 * actor and then sends it an event must see that event's turn. So this process's events for the key wait for that read.
 */
export class HeadStarts {
  readonly #byKey = new Map<string, Promise<unknown>>();
  /** The head starts that events wait for. */
  readonly #holding = new Set<Promise<unknown>>();

  constructor(private readonly clock: Clock) {}

  give(key: string, read: Promise<unknown>): void {
    const ended = Promise.all([this.#byKey.get(key), within(this.clock, MAX_WAIT_MS, read).catch(() => {})]);
    this.#byKey.set(key, ended);
    void ended.then(() => {
      this.#holding.delete(ended);
      if (this.#byKey.get(key) === ended) this.#byKey.delete(key);
    });
  }

  /** What an event for this key must wait for, if anything. */
  holdFor(key: string): Promise<unknown> | undefined {
    const ended = this.#byKey.size > 0 ? this.#byKey.get(key) : undefined;
    if (ended) this.#holding.add(ended);
    return ended;
  }

  /** If events wait: resolves when they are on their way, for a read that must see them. */
  untilSent(): Promise<unknown> | undefined {
    return this.#holding.size > 0 ? Promise.all(this.#holding) : undefined;
  }
}
