import assert from 'node:assert/strict';
import type { System } from '../../../src/index.js';
import { eventOf } from '../script.js';
import type { Timeline } from '../timeline.js';
import type { Opening, Order } from './orders.js';
import type { JobRecords } from './records.js';

/** One process, as its callers see it. */
export interface Desk {
  system: System;
  clock: { alive: boolean };
}

/** An ask, with every different answer or refusal that it and its repeats got. */
export interface Question {
  key: string;
  script: Order;
  at: number;
  answers: Set<unknown>;
}

/** These leave open whether a request took effect. */
const UNCERTAIN = ['TIMEOUT', 'STOPPED', 'STORE_FAILED', 'NATS_UNAVAILABLE'];

/** Calls the methods that wait for a job, and checks each outcome against what is committed at that moment. */
export class Customer {
  readonly questions: Question[] = [];
  /** How many starts were made, and how many of them are known to have reached their job. */
  readonly starts = { made: 0, answered: 0 };
  readonly #open = new Set<{ what: string; desk: Desk }>();

  constructor(
    private readonly records: JobRecords,
    private readonly timeline: Timeline,
  ) {}

  /** The calls that wait in processes which are alive. */
  get waiting(): string[] {
    return [...this.#open].filter(({ desk }) => desk.clock.alive).map(({ what }) => `${what} has not ended`);
  }

  start(desk: Desk, key: string, input: Opening, timeoutMs: number): void {
    const before = this.records.of(key);
    this.starts.made++;
    this.#watch(desk, `the start of job/${key}`, desk.system.start('job', key, { input, timeoutMs }), (code) => {
      this.starts.answered++;
      const job = this.records.of(key);
      assert(job, `nothing leaves before its commit: the start of job/${key}`);
      const about = `starts: job/${key} has ${job.input}, and a start with ${input.token} ended with ${code}`;
      assert.equal(code, job.input === input.token ? undefined : 'CONFLICT', about);
      this.timeline.note(`start:${code ?? (before ? 'repeated' : 'first')}`);
    });
  }

  ask(desk: Desk, question: Question, timeoutMs: number): void {
    const { key, script, answers } = question;
    if (!this.questions.includes(question)) this.questions.push(question);
    const what = `an ask of job/${key}`;
    if (this.waiting.some((other) => other.startsWith(what))) this.timeline.note('ask:overlapping');
    const asked = desk.system.ask('job', key, eventOf(script), { id: script.token, timeoutMs });
    this.#watch(desk, `${what}, ${script.token},`, asked, (code, answer) => {
      if (answers.size > 0) this.timeline.note('ask:repeated');
      this.timeline.note(`ask:${code ?? 'answered'}`);
      answers.add(code ?? answer);
      if (code !== undefined) return;
      assert('task' in script && answer === script.task.token, `a reply goes to whoever asked: ${script.token}`);
      const committed = this.records.of(key)?.diary.some((entry) => entry.type === 'done' && entry.task === answer);
      assert(committed, `nothing leaves before its commit: the reply to ${script.token}`);
    });
  }

  /** Calls back if it got the output. */
  result(desk: Desk, key: string, onOutput: () => void = () => {}): void {
    const before = this.records.of(key);
    this.#watch(desk, `the result of job/${key}`, desk.system.result('job', key), (code, output) => {
      if (code === 'NOT_FOUND' && !before) return;
      assert.equal(code, undefined, `results: that of job/${key} ended with ${code}`);
      const { doneAt, ...committed } = this.records.of(key) ?? {};
      assert(doneAt !== undefined, `nothing leaves before its commit: the result of job/${key}`);
      assert.deepEqual(output, committed, `results: that of job/${key} is not its output`);
      this.timeline.note(before?.doneAt === undefined ? 'result:awaited' : 'result:kept');
      onOutput();
    });
  }

  resume(desk: Desk, key: string): void {
    const before = this.records.of(key);
    this.#watch(desk, `resuming job/${key}`, desk.system.resume('job', key), (code) => {
      const possible = [undefined, 'INCOMPATIBLE_STATE', ...(before ? [] : ['NOT_FOUND'])];
      assert(possible.includes(code), `resuming job/${key} ended with ${code}`);
    });
  }

  #watch(desk: Desk, what: string, call: Promise<unknown>, check: (code?: string, value?: unknown) => void): void {
    const open = { what, desk };
    this.#open.add(open);
    call
      .then(
        (value) => check(undefined, value),
        (error) => UNCERTAIN.includes(error.code) || check(error.code ?? String(error)),
      )
      .catch(this.timeline.fail)
      .finally(() => this.#open.delete(open));
  }
}
