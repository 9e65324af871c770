import type { CallStep, StepOutcome } from '../../actor/call-record.js';
import type { Clock } from '../../base/clock.js';
import { Queue } from '../../base/queue.js';

interface Kept {
  partition: number;
  /** Absent once its partition has been let go. The entry stays, because outcomes are matched by their order. */
  step: CallStep | undefined;
  resolve(outcome: StepOutcome): void;
  reject(error: Error): void;
}

/** What a shard is sent, as JSON, which costs less to move between threads than the objects. */
export type PostedSteps = [partition: number, step: CallStep | null][];

const STEPS_AT_ONCE = 128;

/**
 * The way by which the gate's steps reach one shard, ahead of its input. As in a `Lane`, each is kept until it is
 * committed. The gate has one step at a time for each of its calls, which bounds them.
 */
export class StepLane {
  readonly #kept = new Queue<Kept>();
  #posted = 0;
  #flushing = false;
  #post: ((text: string) => void) | undefined;

  constructor(private readonly clock: Clock) {}

  /** Resolves when the step is committed. */
  add(partition: number, step: CallStep): Promise<StepOutcome> {
    const outcome = new Promise<StepOutcome>((resolve, reject) =>
      this.#kept.push({ partition, step, resolve, reject }),
    );
    if (!this.#flushing) this.clock.soon(this.#flush);
    this.#flushing = true;
    return outcome;
  }

  /** Starts to feed a shard, from the first step that is not committed; or, with `undefined`, stops. */
  connect(post: ((text: string) => void) | undefined): void {
    this.#post = post;
    this.#posted = 0;
    this.#flush();
  }

  retire(outcomes: readonly StepOutcome[]): void {
    this.#posted = Math.max(this.#posted - outcomes.length, 0);
    for (const outcome of outcomes) this.#kept.shift()!.resolve(outcome);
  }

  /** Gives up the steps of one partition, or of all. */
  abandon(error: Error, partition?: number): void {
    for (const kept of this.#kept) {
      if (kept.partition !== (partition ?? kept.partition)) continue;
      kept.step = undefined;
      kept.reject(error);
    }
  }

  readonly #flush = (): void => {
    this.#flushing = false;
    while (this.#post && this.#posted < this.#kept.size) {
      const steps: PostedSteps = [];
      while (this.#posted < this.#kept.size && steps.length < STEPS_AT_ONCE) {
        const { partition, step = null } = this.#kept.at(this.#posted++)!;
        steps.push([partition, step]);
      }
      this.#post(JSON.stringify(steps));
    }
  };
}
