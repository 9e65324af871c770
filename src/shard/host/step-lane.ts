import type { CallStep, StepOutcome, StepWaiter } from '../../actor/call-record.js';
import type { Clock } from '../../base/clock.js';
import { Queue } from '../../base/queue.js';
import { encodeStep, NEXT_STEP, partitionOfStep } from '../step-text.js';

const POST_BYTES = 64 * 1024;

/**
 * The way by which the gate's steps reach one shard, ahead of its input. As in a `Lane`, each is kept until it is
 * committed. The gate has one step at a time for each of its calls, which bounds them.
 */
export class StepLane {
  /** A step that is given up stays, with an empty line, because outcomes are matched by their order. */
  readonly #kept = new Queue<{ line: string; waiter: StepWaiter }>();
  #posted = 0;
  #flushing = false;
  #post: ((text: string) => void) | undefined;

  constructor(private readonly clock: Clock) {}

  add(partition: number, step: CallStep, waiter: StepWaiter): void {
    this.#kept.push({ line: encodeStep(partition, step), waiter });
    if (!this.#flushing) this.clock.soon(this.#flush);
    this.#flushing = true;
  }

  /** Starts to feed a shard, from the first step that is not committed; or, with `undefined`, stops. */
  connect(post: ((text: string) => void) | undefined): void {
    this.#post = post;
    this.#posted = 0;
    this.#flush();
  }

  retire(outcomes: readonly StepOutcome[]): void {
    this.#posted = Math.max(this.#posted - outcomes.length, 0);
    for (const outcome of outcomes) {
      const { line, waiter } = this.#kept.shift()!;
      if (line !== '') waiter.stepped(outcome);
    }
  }

  /** Gives up the steps of one partition, or of all. */
  abandon(error: Error, partition?: number): void {
    for (const kept of this.#kept) {
      if (kept.line === '' || (partition !== undefined && partitionOfStep(kept.line) !== partition)) continue;
      kept.line = '';
      kept.waiter.lost(error);
    }
  }

  readonly #flush = (): void => {
    this.#flushing = false;
    while (this.#post && this.#posted < this.#kept.size) {
      const lines: string[] = [];
      for (let bytes = 0; this.#posted < this.#kept.size && bytes < POST_BYTES; bytes += lines.at(-1)!.length)
        lines.push(this.#kept.at(this.#posted++)!.line);
      this.#post(lines.join(NEXT_STEP));
    }
  };
}
