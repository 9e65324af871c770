import type { HistoryHead } from '../actor/call-history.js';
import type { StepOutcome } from '../actor/call-record.js';
import { Queue } from '../base/queue.js';
import { RecentCalls } from './recent-calls.js';

/**
 * The calls of one actor that are at the gate. To enforce a limit the policy must see every earlier start, so the
 * partition refuses a start that was decided without one. If calls were decided at once, each start would void the
 * others. So they are decided one at a time, and each is shown the starts that are not yet committed.
 */
export class DecisionQueue {
  /** How many gate calls are using the queue. */
  users = 0;
  /** Resolves when the callbacks that the actor has stopped so far have had their last events, and are gone. */
  closing: Promise<unknown> | undefined;
  recent: RecentCalls;
  /** Settles when the latest start is committed or refused. */
  committed: Promise<StepOutcome> | undefined;
  #deciding = false;
  #waiting: Queue<() => void> | undefined;

  constructor(head: HistoryHead) {
    this.recent = new RecentCalls(head);
  }

  closesWith(done: Promise<void>): void {
    const closing = Promise.all([this.closing, done]).then(() => {
      if (this.closing === closing) this.closing = undefined;
    });
    this.closing = closing;
  }

  /** Takes a notice's history unless more is known here. That keeps the memory of a busy actor's queue small. */
  hear(head: HistoryHead): void {
    if (head.total > this.recent.total || (head.total === this.recent.total && !this.#deciding))
      this.recent = new RecentCalls(head);
  }

  /** Returns a promise if another call's decision must end first. Each `begin` needs an `end`. */
  begin(): Promise<void> | undefined {
    if (!this.#deciding) {
      this.#deciding = true;
      return undefined;
    }
    this.#waiting ??= new Queue();
    return new Promise((resolve) => this.#waiting!.push(resolve));
  }

  end(): void {
    const next = this.#waiting?.shift();
    if (next) next();
    else this.#deciding = false;
  }

  /** Takes the partition's history in place of one that has turned out wrong, unless that is replaced already. */
  correct(wrong: RecentCalls, head: HistoryHead): void {
    if (this.recent === wrong) this.recent = new RecentCalls(head);
  }
}
