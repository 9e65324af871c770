import { type Order, orderAt, STEPS, type Step } from './order.js';

const SAMPLES = 5;

/** Hands out orders, and records the steps that run for each. Recording is all that a step does. */
export class Tally {
  /** By order number. */
  readonly #stepsRun: number[] = [];
  readonly #onLastStep = new Map<number, () => void>();
  #firstFault: string | undefined;

  get count(): number {
    return this.#stepsRun.length;
  }

  open(): Order {
    return orderAt(this.#stepsRun.push(0) - 1);
  }

  /** Places a new order, and resolves once `place` has resolved and the order's last step has run. */
  untilLastStep(place: (order: Order) => Promise<unknown>): Promise<unknown> {
    const order = this.open();
    const lastStep = new Promise<void>((resolve) => this.#onLastStep.set(order.number, resolve));
    return place(order).then(() => lastStep);
  }

  ran(step: Step, number: number): void {
    const before = this.#stepsRun[number]!;
    if (STEPS[before] !== step) this.#firstFault ??= `order ${number} ran ${step} after ${before} steps`;
    this.#stepsRun[number] = before + 1;
    if (step !== STEPS.at(-1)) return;
    this.#onLastStep.get(number)?.();
    this.#onLastStep.delete(number);
  }

  /** Throws unless each step ran exactly once for each order, and in sequence. */
  check(): void {
    if (this.#firstFault) throw new Error(this.#firstFault);
    const short = this.#stepsRun.findIndex((steps) => steps < STEPS.length);
    if (short >= 0) throw new Error(`order ${short} ran ${this.#stepsRun[short]} of its ${STEPS.length} steps`);
  }

  /** Order numbers, evenly spread from the first to the last. */
  samples(): number[] {
    return Array.from({ length: SAMPLES }, (_, at) => Math.floor((at * (this.count - 1)) / (SAMPLES - 1)));
  }
}
