import assert from 'node:assert/strict';
import type { World } from '../world.js';
import type { JobEntry } from './agent.js';
import type { Order, Task } from './orders.js';

interface Running {
  task: Task;
  parent: Running | undefined;
  stage: 'resting' | 'calling' | 'delegating';
  since: number;
}

/** Follows one job's child machines through its diary. */
export class TaskModel {
  readonly done = new Set<string>();
  /** The deadline of each timer that has fired, and how many orders the job had taken by then. */
  readonly fired: { task: string; deadline: number; taken: number }[] = [];
  /** How many running tasks a `dismiss` has stopped. */
  dismissed = 0;
  readonly #running = new Map<string, Running>();
  /** The entries that must come next, since the whole tree takes one turn. */
  readonly #due: string[] = [];
  #hired = '';
  #taken = 0;
  /** An actor that has failed fires its timers late. */
  #mayHaveFailed = false;

  constructor(
    private readonly world: World,
    private readonly punctual: boolean,
  ) {}

  took(order: Order, at: number, sentAt: number): void {
    this.checkAtRest();
    this.#taken++;
    for (const { task, stage, since } of this.#running.values()) {
      const overdue = stage === 'resting' && since + task.restMs < sentAt;
      assert(!overdue, `timers: ${order.token} was taken before the timer of ${task.token}, which was overdue`);
    }
    if (order.type === 'hire') {
      this.#stop(this.#hired);
      this.#hired = order.task.token;
    }
    if ('task' in order) this.#begin(order.task, undefined, at);
    if (order.type === 'dismiss' && this.#running.has(order.target)) this.dismissed++;
    if (order.type === 'dismiss') this.#stop(order.target);
    if (order.type === 'poke') this.#due.push(...this.#chain(order.target).map((token) => `poked ${token}`));
    if (order.type === 'finish') this.#running.clear();
  }

  follow(entry: JobEntry): void {
    if (entry.type !== 'report' && entry.type !== 'done') return;
    const name = entry.type === 'done' ? `done ${entry.task}` : `${entry.what} ${entry.task}`;
    if (entry.type === 'done' || (entry.what !== 'rested' && entry.what !== 'called')) {
      assert.equal(name, this.#due.shift(), `children: ${name} came out of turn`);
      return;
    }
    this.checkAtRest();
    const running = this.#running.get(entry.task);
    assert(running?.stage === (entry.what === 'rested' ? 'resting' : 'calling'), `children: ${name} came out of turn`);
    if (entry.what === 'rested') this.#rested(running, entry.at);
    else this.#called(running, entry.outcome!, entry.at);
  }

  checkAtRest(): void {
    assert.deepEqual(this.#due, [], `children: a turn ended without ${this.#due}`);
  }

  outstanding(): string[] {
    return Array.from(this.#running.values(), ({ task, stage }) => `children: ${task.token} is still ${stage}`);
  }

  #begin(task: Task, parent: Running | undefined, since: number): void {
    this.#running.set(task.token, { task, parent, stage: 'resting', since });
    this.#due.push(`began ${task.token}`);
    this.#mayHaveFailed ||= task.stumbles !== undefined;
  }

  #rested(running: Running, at: number): void {
    const { token, restMs } = running.task;
    const deadline = running.since + restMs;
    assert(at >= deadline, `timers: that of ${token} fired early`);
    assert(at === deadline || !this.punctual || this.#mayHaveFailed, `timers: that of ${token} fired late`);
    for (const { task, stage, since } of this.#running.values()) {
      assert(stage !== 'resting' || since + task.restMs >= deadline, `timers: ${token} fired before ${task.token}`);
    }
    this.fired.push({ task: token, deadline, taken: this.#taken });
    Object.assign(running, { stage: 'calling', since: at });
  }

  #called(running: Running, outcome: string, at: number): void {
    const { task, parent } = running;
    this.world.checkOutcome(task.call, outcome, this.punctual);
    if (task.sub) {
      running.stage = 'delegating';
      this.#begin(task.sub.task, running, at);
      return;
    }
    const { token } = (parent ?? running).task;
    if (parent) this.#due.push(`returned ${token}`);
    this.#due.push(`done ${token}`);
    this.done.add(token);
    this.#stop(token);
  }

  /** A running task, and the one that runs below it. */
  #chain(token: string): string[] {
    const running = this.#running.get(token);
    return running ? [token, ...this.#chain(running.task.sub?.task.token ?? '')] : [];
  }

  #stop(token: string): void {
    for (const each of this.#chain(token)) this.#running.delete(each);
  }
}
