import type { CallNotice } from '../actor/call-record.js';
import type { GateParts } from './gate-parts.js';
import type { Place, Waiter } from './limiter.js';
import type { Need } from './tool-limits.js';

/** One call's permits, and its waits for them and for its retries. */
export class Permits implements Waiter {
  #place: Place | undefined;
  #held = 0;
  #resolve: (() => void) | undefined;
  #stopTimer: (() => void) | undefined;

  constructor(
    private readonly call: CallNotice,
    private readonly needs: readonly Need[],
    private readonly gate: GateParts,
  ) {}

  /** Whose call it is, among those of its tool. */
  get tenant(): string {
    return this.needs.find(({ perMs }) => perMs === 0)!.tenant;
  }

  /** Takes the permits that are free. Returns the next that is not. */
  take(): Need | undefined {
    for (let need = this.needs[this.#held]; need; need = this.needs[++this.#held])
      if (!need.limiter.take(need.tenant)) return need;
    return undefined;
  }

  /** Resolves when the time is up, on `wake` or, with `need`, when the call has that permit. */
  wait(delayMs: number, need?: Need): Promise<void> {
    this.gate.room.count(this.call, this.tenant, 1);
    if (delayMs < Infinity) this.#stopTimer = this.gate.settings.clock.after(delayMs, () => this.wake());
    this.#place = need?.limiter.wait(need.tenant, this);
    return new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  permitted(): void {
    this.#held++;
    this.wake();
  }

  wake(): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    if (this.#place) this.#place.waiter = undefined;
    this.#stopTimer?.();
    this.#resolve = this.#stopTimer = this.#place = undefined;
    this.gate.room.count(this.call, this.tenant, -1);
    resolve();
  }

  /** `ranAt` is when the tool began to run, if it did. */
  release(ranAt?: number): void {
    while (this.#held > 0) this.gate.limits.release(this.needs[--this.#held]!, ranAt);
  }
}
