import type { Mailbox } from '../actor/mailbox.js';
import type { Partition } from './partition.js';

/** What a passed barrier tells `idle`. */
export interface BarrierReport {
  /** The number of the partition's last output. */
  outputs: number;
  /** The partition's `Delivery.resumed`. If it has grown, new work may have begun. */
  resumed: number;
  arrivals: number;
}

/** Waits until a partition has dealt with the mail, the broadcasts and the due timers that it had at one moment. */
export class Barrier {
  #backlog: [mailbox: Mailbox, tail: number][] | undefined;

  readonly #broadcastsEnded: () => boolean;

  constructor(
    private readonly partition: Partition,
    private readonly time: number,
    private readonly waitsForBackoff: boolean,
  ) {
    this.#broadcastsEnded = partition.broadcasts.untilNow();
    if (!partition.recovering && this.#broadcastsEnded()) this.#backlog = this.#mail();
  }

  /** The report, once the barrier is passed. */
  check(timersRun: boolean): BarrierReport | undefined {
    const { delivery, env, mailboxes, wakes, outbox, calls } = this.partition;
    if ((timersRun && this.partition.recovering) || calls.recovery.busy) return undefined;
    if (!this.#broadcastsEnded()) return undefined;
    this.#backlog = (this.#backlog ?? this.#mail()).filter(([mailbox, tail]) => {
      // A stopping shard fires no timers, so a backoff never ends. The barrier is then left to the next owner.
      // A backoff whose time is up lasts until its wake has fired, and that may wait for the watermark.
      const { backoffUntil } = mailbox;
      const backsOff = backoffUntil > (timersRun ? env.time : 0) || backoffUntil >= Math.max(wakes.earliestAt, 1);
      const willRun = mailboxes.ready.has(mailbox) || (this.waitsForBackoff && backsOff);
      return mailbox.state.head < tail && willRun;
    });
    if (this.#backlog.length > 0 || (timersRun && wakes.earliestAt <= this.time)) return undefined;
    return { outputs: outbox.last, resumed: delivery.resumed, arrivals: env.arrivals };
  }

  #mail(): [mailbox: Mailbox, tail: number][] {
    return Array.from(this.partition.mailboxes.all(), (mailbox) => [mailbox, mailbox.state.tail]);
  }
}
