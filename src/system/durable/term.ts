import { backoffMs, type Clock } from '../../base/clock.js';
import { type Deferred, deferred } from '../../base/deferred.js';
import { messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';

/** A stretch of a subscriber's work that can be ended from outside, with the waits that end along with it. */
export class Term {
  over = false;
  #changed: Deferred | undefined;
  readonly #sleepers = new Set<() => void>();

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly name: string,
  ) {}

  end(): void {
    this.over = true;
    this.wake();
    for (const wake of this.#sleepers) wake();
  }

  /** To be called when something has changed that `until` may wait for. */
  wake(): void {
    this.#changed?.resolve();
    this.#changed = undefined;
  }

  async until(done: () => boolean): Promise<void> {
    while (!this.over && !done()) {
      this.#changed ??= deferred();
      await this.#changed.promise;
    }
  }

  sleep(delayMs: number): Promise<void> {
    if (this.over) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#sleepers.delete(wake);
        cancel();
        resolve();
      };
      const cancel = this.clock.after(delayMs, wake);
      this.#sleepers.add(wake);
    });
  }

  /** Repeats a request to the partitions until it is answered. The result is `undefined` if the term ends first. */
  async persist<Result>(request: () => Promise<Result>): Promise<Result | undefined> {
    for (let attempt = 0; !this.over; attempt++) {
      try {
        return await request();
      } catch (error) {
        if (attempt === 0 && !this.over) {
          const about = { subscription: this.name, reason: messageOf(error) };
          this.logger.warn(about, 'a durable subscriber cannot reach its events, and goes on trying');
        }
        await this.sleep(backoffMs(this.clock, attempt, 100, 2000));
      }
    }
    return undefined;
  }
}
