import assert from 'node:assert/strict';
import type { VirtualClock } from '../../src/testing/virtual-clock.js';

const MAX_ALARMS_WHILE_WAITING = 5000;
const MAX_SILENCE_MS = 100_000;

/** Moves a run's time on, counts what happens in it, and ends it at the first check that fails. */
export class Timeline {
  /** How often each fault struck and each feature ran. */
  readonly tally: Record<string, number> = {};
  readonly #errors: unknown[] = [];

  constructor(
    private readonly clock: VirtualClock,
    private readonly whileWaiting: () => void,
  ) {}

  note(what: string): true {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
    return true;
  }

  readonly fail = (error: unknown): void => void this.#errors.push(error);

  /** For a check that runs inside the runtime, which would swallow what it throws. */
  observe(check: () => unknown): void {
    try {
      check();
    } catch (error) {
      this.fail(error);
    }
  }

  readonly settle = async (): Promise<void> => {
    await this.clock.settle();
    if (this.#errors.length > 0) throw this.#errors[0];
  };

  advance(ms: number): Promise<void> {
    return this.clock.advanceTo(this.clock.now() + ms, this.settle);
  }

  async until(what: string | (() => string), done: () => boolean): Promise<void> {
    for (let alarms = 0; ; alarms++) {
      this.whileWaiting();
      await this.settle();
      if (done()) return;
      const { nextAt } = this.clock;
      const hangs = nextAt >= this.clock.now() + MAX_SILENCE_MS || alarms >= MAX_ALARMS_WHILE_WAITING;
      if (hangs) assert.fail(`${typeof what === 'string' ? what : what()} hangs`);
      this.clock.skipTo(nextAt);
    }
  }

  /** Waits for the work to end, or for its process to die. Resolves with `undefined` in that case. */
  async finish<Result>(what: string, process: { alive: boolean }, work: Promise<Result>): Promise<Result | undefined> {
    let ended = false;
    void Promise.allSettled([work]).then(() => {
      ended = true;
    });
    await this.until(what, () => ended || !process.alive);
    return process.alive ? work : undefined;
  }
}
