import assert from 'node:assert/strict';
import type { Sent } from '../producer.js';
import type { World } from '../world.js';
import type { JobOutput } from './agent.js';
import type { Question } from './customer.js';
import { LineModel } from './line-model.js';
import type { Lines } from './lines.js';
import type { Order } from './orders.js';
import { TaskModel } from './task-model.js';

/** What one job was sent, and the world that it ran in. */
export interface JobEvidence {
  key: string;
  sent: Sent<Order>[];
  questions: Question[];
  lines: Lines;
  world: World;
  punctual: boolean;
}

/** The guarantees for one job. Making it checks the diary so far; `check` is for when all has ended. */
export class JobModel {
  readonly taken: Order[] = [];
  readonly #tasks: TaskModel;
  readonly #line: LineModel;
  /** The orders after which the callback's state was active. */
  readonly #leftOn = new Set<Order | undefined>();

  constructor(
    private readonly job: JobOutput,
    private readonly evidence: JobEvidence,
  ) {
    const { key, sent, questions, lines, world, punctual } = evidence;
    this.#tasks = new TaskModel(world, punctual);
    this.#line = new LineModel(key, lines);
    const known = new Map([...sent, ...questions].map((each) => [each.script.token, each]));
    for (const entry of job.diary) {
      this.#tasks.follow(entry);
      this.#line.follow(entry, world.everLockedDown);
      if (entry.type !== 'took') continue;
      const { script, at } = known.get(entry.token) ?? assert.fail(`exactly once: nobody sent ${entry.token}`);
      assert(!this.taken.includes(script), `exactly once: job/${key} took ${entry.token} twice`);
      this.taken.push(script);
      this.#tasks.took(script, entry.at, at);
      this.#line.took(script);
      if (this.#line.dial) this.#leftOn.add(script);
    }
    this.#tasks.checkAtRest();
    this.#line.checkReceived();
  }

  get dismissed(): number {
    return this.#tasks.dismissed;
  }

  outstanding(): string[] {
    return [...this.#tasks.outstanding(), ...this.#line.outstanding()];
  }

  /** `refused` has the code of each dead letter, by its token. */
  check(refused: Map<string, string>): void {
    assert.deepEqual(this.outstanding(), [], `${this.outstanding()}`);
    this.#checkOrders(refused);
    this.#checkDeadlines();
    for (const question of this.evidence.questions) this.#checkAnswers(question, refused.get(question.script.token));
  }

  /** The producer's orders are refused until the job starts, taken in order until it finishes, and then refused. */
  #checkOrders(refused: Map<string, string>): void {
    const sent = this.evidence.sent.map(({ script }) => script);
    const taken = this.taken.filter((order) => sent.includes(order));
    let started = false;
    let previous: Order | undefined;
    for (const order of sent) {
      const code = refused.get(order.token);
      const about = `${order.token} to job/${this.evidence.key}`;
      if (previous?.type === 'finish') {
        assert.equal(code, 'ACTOR_FINISHED', `finished: ${about} came late, and was not refused for it`);
      } else if (code !== undefined) {
        assert(code === 'NOT_STARTED' && !started && order.type !== 'open', `${about} is a dead letter: ${code}`);
      } else {
        started = true;
        // Only another region waits, so a second dial is ignored at once.
        if (order.type === 'dial' && taken[0] !== order && this.#leftOn.has(previous)) continue;
        assert(taken.includes(order), `exactly once: ${about} vanished`);
        assert.equal(taken.shift(), order, `order: ${about} was taken after a later one`);
        previous = order;
      }
    }
    assert.deepEqual(taken, [], `exactly once: job/${this.evidence.key} took what it should have ignored or refused`);
    const { input } = this.job;
    assert(input.endsWith('input>') || input === this.taken[0]?.token, `starts: ${input} was not the first event`);
  }

  #checkDeadlines(): void {
    for (const { task, deadline, taken } of this.#tasks.fired) {
      const later = this.taken.slice(taken);
      const passed = this.evidence.sent.find((one) => one.acknowledgedAt < deadline && later.includes(one.script));
      assert(!passed, `timers: that of ${task} went before ${passed?.script.token}, which came before its deadline`);
    }
  }

  #checkAnswers({ script, answers }: Question, code: string | undefined): void {
    const about = `${script.token} to job/${this.evidence.key}`;
    const taken = this.taken.includes(script);
    if (code === undefined) assert(taken || script.type === 'riddle', `exactly once: ${about} vanished`);
    else assert(!taken && ['NOT_STARTED', 'ACTOR_FINISHED'].includes(code), `${about} is a dead letter: ${code}`);
    const task = 'task' in script ? script.task.token : undefined;
    const expected =
      code ?? (task === undefined ? 'NOT_HANDLED' : this.#tasks.done.has(task) ? task : 'ACTOR_FINISHED');
    assert.deepEqual([...answers], [expected], `asks: ${about} was answered [${[...answers]}], not ${expected}`);
  }
}
