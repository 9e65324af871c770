import type { Dice } from '../dice.js';
import type { Call } from '../script.js';

export const JOB_KEYS = ['a', 'b', 'c'];
/** Longer than the traffic lasts, so that no key is used twice. */
export const RETAIN_MS = 86_400_000;

/** What a child machine does: it rests, makes a call, and then has a child of its own do the `sub` task. */
export interface Task {
  token: string;
  restMs: number;
  call: Call & { token: string };
  /** The turn of its timer or of its call's result throws this often, in the child itself or in the root. */
  stumbles?: { on: 'rested' | 'called'; times: number; inRoot: boolean };
  sub?: { task: Task; spawned: boolean };
}

/** A job's input. It is also the event that `startOn` names. */
export interface Opening {
  type: 'open';
  token: string;
}

/** An event for a job. A `query` is answered when its task is done; no state takes a `riddle`. */
export type Order = { token: string } & (
  | Opening
  | { type: 'hire' | 'spawn'; task: Task }
  | { type: 'query'; task: Task; byHandle: boolean }
  | { type: 'poke' | 'dismiss'; target: string }
  | { type: 'dial'; pingsMs: number[] }
  | { type: 'launch'; key: string; input: Opening }
  | { type: 'say' | 'hangUp' | 'finish' | 'riddle' }
);

const TYPES = { hire: 3, spawn: 3, poke: 3, dismiss: 1.5, dial: 3, say: 5, hangUp: 1, launch: 1, finish: 0.3 };

/** Makes up events for jobs. */
export class OrderAuthor {
  readonly keys: string[];
  readonly #types: typeof TYPES;
  readonly #stumbling: number;
  /** By key, the tasks that may be running there. */
  readonly #tasks = new Map<string, string[]>();
  #tokens = 0;

  constructor(private readonly dice: Dice) {
    this.keys = JOB_KEYS.slice(0, dice.between(1, JOB_KEYS.length));
    this.#types = { ...dice.some(TYPES), dial: TYPES.dial, say: TYPES.say };
    this.#stumbling = dice.pick([0, 0.2, 0.6]);
  }

  token(): string {
    return `<j${++this.#tokens}>`;
  }

  /** There are two inputs, so that a second start is as often a repeat as a conflict. */
  input(): Opening {
    return { type: 'open', token: this.dice.pick(['<first input>', '<second input>']) };
  }

  order(key: string): Order {
    const { dice } = this;
    const [type, token] = [dice.weighted(this.#types), this.token()];
    switch (type) {
      case 'hire':
      case 'spawn':
        return { type, token, task: this.#taskFor(key) };
      case 'poke':
      case 'dismiss':
        return { type, token, target: dice.pick(this.#tasks.get(key)?.slice(-3) ?? ['<nobody>']) };
      case 'dial':
        return { type, token, pingsMs: Array.from({ length: dice.between(0, 4) }, () => dice.pick([0, 10, 400])) };
      case 'launch':
        return { type, token, key: dice.pick(this.keys), input: this.input() };
      default:
        return { type, token };
    }
  }

  question(key: string): Order {
    const token = this.token();
    if (this.dice.chance(0.2)) return { type: 'riddle', token };
    return { type: 'query', token, task: this.#taskFor(key), byHandle: this.dice.chance(0.5) };
  }

  #taskFor(key: string): Task {
    const task = this.#task();
    if (this.dice.chance(0.6)) task.sub = { task: this.#task(), spawned: this.dice.chance(0.5) };
    this.#tasks.set(key, [...(this.#tasks.get(key) ?? []), task.token]);
    return task;
  }

  #task(): Task {
    const { dice } = this;
    const token = this.token();
    const behaviour = dice.weighted({ succeed: 5, throw: 1 });
    const call = {
      op: 'call',
      token,
      tool: 'chore',
      verdict: 'allow',
      behaviour,
      takesMs: dice.pick([0, 20, 300]),
    } as const;
    const task: Task = { token, restMs: dice.pick([0, 5, 60, 700]), call };
    if (dice.chance(this.#stumbling)) {
      task.stumbles = { on: dice.pick(['rested', 'called']), times: dice.between(1, 3), inRoot: dice.chance(0.5) };
    }
    return task;
  }
}
