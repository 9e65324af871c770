import { CallboardError } from '../base/errors.js';
import type { VirtualClock } from './virtual-clock.js';

/** With timers that repeat, there is always a next alarm. */
const MAX_ALARMS = 10_000;

interface Blocked {
  /** It has a deadline of its own, and so is never given up. */
  expires: boolean;
  alarms: number;
  giveUp(): void;
}

/** Runs a test's calls to their end, and moves the clock for those that only time can finish. */
export class Pacer {
  /** Calls that are getting somewhere at the present time. */
  #active = 0;
  #begun = 0;
  readonly #blocked = new Set<Blocked>();
  #moving = false;

  constructor(
    private readonly clock: VirtualClock,
    private readonly settle: () => Promise<void>,
    private readonly linger: (ended: () => boolean) => Promise<void>,
  ) {}

  /** Keeps the clock from moving by itself while the work runs. */
  async hold<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#active++;
    this.#begun++;
    try {
      return await work();
    } finally {
      this.#active--;
    }
  }

  /** Resolves as the work does, once what follows from it has settled. `stuck` aborts if no time would finish it. */
  async finish<Result>(name: string, work: (stuck: AbortSignal) => Promise<Result>, expires = false): Promise<Result> {
    const stuck = new AbortController();
    const result = work(stuck.signal);
    let done = false;
    const ended = Promise.allSettled([result]).then(() => {
      done = true;
    });
    await this.hold(this.settle);
    if (done) return result;
    await new Promise<void>((resolve) => {
      const unblock = (): void => {
        this.#blocked.delete(blocked);
        resolve();
      };
      const giveUp = (): void => {
        const cause =
          name === 'result' || name === 'waitFor'
            ? 'The actor has failed, or waits for an event or an approval.'
            : 'A full mailbox does this, if its actor is parked or waits without end.';
        stuck.abort(new CallboardError('TIMEOUT', `${name} would never finish, however much time passed. ${cause}`));
        unblock();
      };
      const blocked = { expires, alarms: 0, giveUp };
      this.#blocked.add(blocked);
      void ended.then(unblock);
      if (!this.#moving) void this.#move();
    });
    await this.hold(this.settle);
    stuck.signal.throwIfAborted();
    return result;
  }

  /** The test's next call may be what unblocks one, so the clock moves only after a whole round with no call in it. */
  async #move(): Promise<void> {
    this.#moving = true;
    await this.linger(() => this.#blocked.size === 0);
    while (this.#blocked.size > 0) {
      const begun = this.#active === 0 ? this.#begun : undefined;
      await this.settle();
      if (begun !== this.#begun) continue;
      const { nextAt } = this.clock;
      for (const blocked of this.#blocked) {
        if (nextAt === Infinity || (!blocked.expires && ++blocked.alarms > MAX_ALARMS)) blocked.giveUp();
      }
      if (this.#blocked.size > 0) this.clock.skipTo(nextAt);
    }
    this.#moving = false;
  }
}
