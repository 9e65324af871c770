import type { CallNotice } from '../actor/call-record.js';
import type { GateParts } from './gate-parts.js';
import type { Place, Waiter } from './limiter.js';
import { type Need, SLOW_RATE_MS } from './tool-limits.js';

function giveBack(need: Need): void {
  if (!need.held) return;
  need.held = false;
  need.limiter.release(need.tenant);
}

/** One call's permits, and its waits for them and for its retries. */
export class Permits implements Waiter {
  #place: Place | undefined;
  #rests = false;
  #wanted: Need | undefined;
  #unspend: (() => boolean) | undefined;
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
    for (const need of this.needs) {
      need.held ||= need.limiter.take(need.tenant);
      if (need.held) continue;
      // The caller's other calls must join this wait, which counts as a timer. Behind the share, `idle` would wait for them.
      if (need.perMs > SLOW_RATE_MS && this.needs[0]!.isShare) giveBack(this.needs[0]!);
      return need;
    }
    return undefined;
  }

  /** Resolves when the time is up, on `wake` or, with `need`, when the call has that permit. */
  wait(delayMs: number, need?: Need, rests = false): Promise<void> {
    this.#rests = rests;
    this.gate.room.count(this.call, this.tenant, 1, rests);
    if (delayMs < Infinity) this.#stopTimer = this.gate.settings.clock.after(delayMs, () => this.wake());
    this.#wanted = need;
    this.#place = need?.limiter.wait(need.tenant, this);
    return new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  permitted(): void {
    this.#wanted!.held = true;
    this.wake();
  }

  wake(): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    if (this.#place) this.#place.waiter = undefined;
    this.#stopTimer?.();
    this.#resolve = this.#stopTimer = this.#place = undefined;
    this.gate.room.count(this.call, this.tenant, -1, this.#rests);
    resolve();
  }

  /** The tool begins to run, and so uses up the permit of its rate. */
  spend(): void {
    const rate = this.#rate;
    if (!rate) return;
    rate.held = false;
    this.#unspend = this.gate.limits.releaseLater(rate);
  }

  /** The tool did not begin after all. Returns the permit that it must wait for again, if any. */
  unspend(): Need | undefined {
    if (this.#unspend?.()) this.#rate!.held = true;
    return this.take();
  }

  release(): void {
    for (const need of this.needs) giveBack(need);
  }

  get #rate(): Need | undefined {
    return this.needs.find(({ perMs }) => perMs > 0);
  }
}
