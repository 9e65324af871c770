import { type Clock, within } from '../../base/clock.js';

/** Events do not wait longer, because `send` must work while a partition has no owner. */
const MAX_WAIT_MS = 1000;

type Wait = Promise<unknown>;

/**
 * In a cluster a read and an event travel by different ways, and the event may be quicker. Whoever begins to follow an
 * actor and then sends it an event must see that event's turn. So this process's events for the key are held until that
 * read is answered, and nothing that may concern the same actor overtakes them.
 */
export class HeadStarts {
  /** By key: the reads that have a head start, and the last thing that is held. */
  readonly #reads = new Map<string, Wait>();
  readonly #held = new Map<string, Wait>();
  /** The last thing that is held and may concern any actor. */
  #heldForAll: Wait | undefined;

  constructor(private readonly clock: Clock) {}

  get inUse(): boolean {
    return this.#reads.size > 0 || this.#held.size > 0 || this.#heldForAll !== undefined;
  }

  give(key: string, read: Wait): void {
    const answered = within(this.clock, MAX_WAIT_MS, read).catch(() => {});
    keepUntilDone(this.#reads, key, Promise.all([this.#reads.get(key), answered]));
  }

  /**
   * Calls `go` now, or when all that must go before it has. `key` is that of the one actor that it concerns, if there is one.
   * An event gives `behindReadsOf`.
   */
  inOrder<Result>(key: string | undefined, go: () => Promise<Result>, behindReadsOf?: string): Promise<Result> {
    const earlier = key === undefined ? [...this.#held.values()] : [this.#held.get(key)];
    const reads = behindReadsOf === undefined ? undefined : this.#reads.get(behindReadsOf);
    const waits = [this.#heldForAll, reads, ...earlier].filter((wait) => wait !== undefined);
    if (waits.length === 0) return go();
    const released = Promise.all(waits);
    const result = released.then(go);
    const gone = released.then(() => {
      if (this.#heldForAll === gone) this.#heldForAll = undefined;
    });
    if (key !== undefined) keepUntilDone(this.#held, key, gone);
    else {
      this.#heldForAll = gone;
      this.#held.clear();
    }
    return result;
  }
}

function keepUntilDone(waits: Map<string, Wait>, key: string, wait: Wait): void {
  waits.set(key, wait);
  void wait.then(() => waits.get(key) === wait && waits.delete(key));
}
