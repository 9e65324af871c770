import { inspect, isDeepStrictEqual } from 'node:util';
import { actorAt } from '../workload.js';

/** What actors should make of events that differ only in their number, `seq`. */
export interface Model<State> {
  actors: number;
  initial: State;
  step(state: State, seq: number): State;
  /** To an ask, given the state after its turn. */
  answer(state: State, seq: number): unknown;
}

type Deliver<Result> = (key: string, seq: number) => Result;

/** Hands out events to the actors in turn, and afterwards compares their answers and states with the model's. */
export class NumberedEvents<State> {
  readonly #model: Model<State>;
  readonly #keys: string[];
  /** By `seq`. */
  readonly #answers = new Map<number, unknown>();
  #count = 0;

  constructor(model: Model<State>) {
    this.#model = model;
    this.#keys = Array.from({ length: model.actors }, (_, actor) => `actor-${actor}`);
  }

  get count(): number {
    return this.#count;
  }

  send<Result>(deliver: Deliver<Result>): Result {
    const seq = this.#count++;
    return deliver(this.#keyAt(seq), seq);
  }

  ask(deliver: Deliver<Promise<unknown>>): Promise<unknown> {
    return this.send((key, seq) => deliver(key, seq).then((answer) => this.#answers.set(seq, answer)));
  }

  /** Rejects unless each answer was right, and `read` gives the right state for each actor that had an event. */
  async check(read: (key: string) => Promise<unknown>): Promise<void> {
    const { initial, step, answer } = this.#model;
    const states = new Map<string, State>();
    for (let seq = 0; seq < this.#count; seq++) {
      const key = this.#keyAt(seq);
      const state = step(states.get(key) ?? initial, seq);
      states.set(key, state);
      if (this.#answers.has(seq)) expectSame(`the answer to ask ${seq}`, this.#answers.get(seq), answer(state, seq));
    }
    await Promise.all(
      [...states].map(async ([key, state]) => expectSame(`the state of ${key}`, await read(key), state)),
    );
  }

  #keyAt(seq: number): string {
    return this.#keys[actorAt(seq, this.#model)]!;
  }
}

function expectSame(what: string, actual: unknown, expected: unknown): void {
  if (!isDeepStrictEqual(actual, expected)) throw new Error(`${what} is ${inspect(actual)}, not ${inspect(expected)}`);
}
