import assert from 'node:assert/strict';
import type { Clock } from '../../../src/base/clock.js';
import type { Agent, DeadLetter } from '../../../src/index.js';
import { Dice } from '../dice.js';
import type { Disk } from '../disk.js';
import { Producer } from '../producer.js';
import type { Timeline } from '../timeline.js';
import type { World } from '../world.js';
import { jobAgentsFor } from './agent.js';
import { Customer, type Desk } from './customer.js';
import type { Stumble } from './hand.js';
import { JobModel } from './job-model.js';
import { Lines } from './lines.js';
import { type Order, OrderAuthor } from './orders.js';
import { JobRecords } from './records.js';

const ACTIONS = {
  send: 12,
  open: 0.5,
  start: 1.5,
  ask: 3,
  askAgain: 1.5,
  repeat: 1,
  result: 1,
  resume: 0.5,
  nothing: 4,
};
/** Longer than anything that a job does. */
const PATIENCE_MS = 90_000;

interface Setting {
  clock: Clock;
  disk: Disk;
  world: World;
  timeline: Timeline;
}

/** Only odd seeds have jobs. The others go deeper into the rest, and stay the same runs when jobs change. */
export const jobsFor = (seed: number, setting: Setting): Jobs | undefined =>
  seed % 2 === 1 ? new Jobs(new Dice(-seed), setting) : undefined;

/** The traffic for actors that have a whole life: an input, children, a callback, failures and an output. */
export class Jobs {
  readonly agents: [present: Agent, older: Agent];
  readonly producer: Producer<Order>;
  readonly lines: Lines;
  readonly #author: OrderAuthor;
  readonly #records: JobRecords;
  readonly #customer: Customer;
  readonly #stumbled = new Map<string, number>();

  constructor(
    private readonly dice: Dice,
    private readonly setting: Setting,
  ) {
    const { clock, disk, timeline } = setting;
    this.#author = new OrderAuthor(dice);
    this.#records = new JobRecords(disk);
    this.#customer = new Customer(this.#records, timeline);
    this.lines = new Lines(this.#records, timeline);
    this.producer = new Producer(
      () => clock.now(),
      () => {},
      timeline.fail,
    );
    this.agents = jobAgentsFor(dice, { stumble: this.#stumble, connect: this.lines.connect });
    disk.onWrite = () => timeline.observe(() => this.#records.committed(clock.now()));
  }

  /** Takes one step, through any of the processes that are ready. */
  act(desks: Desk[]): void {
    const { dice, producer } = this;
    const [author, customer] = [this.#author, this.#customer];
    const [key, desk] = [dice.pick(author.keys), dice.pick<Desk | undefined>(desks)];
    // Little can go wrong with a job that has not started.
    const action = dice.weighted(this.#records.of(key) ? ACTIONS : { ...ACTIONS, start: 10, open: 6 });
    if (action === 'open') this.#send(key, { type: 'open', token: author.token() });
    if (action === 'send') {
      for (let count = dice.pick([1, 1, 2, 5]); count > 0; count--) this.#send(key, author.order(key));
    }
    if (action === 'repeat' && producer.sent.length > 0) void producer.repeat(dice.pick(producer.sent));
    if (!desk) return;
    const timeoutMs = dice.pick([50, 5000]);
    if (action === 'start') customer.start(desk, key, author.input(), timeoutMs);
    for (let count = action === 'ask' ? dice.pick([1, 3]) : 0; count > 0; count--) {
      const script = author.question(key);
      customer.ask(desk, { key, script, at: this.setting.clock.now(), answers: new Set() }, timeoutMs);
    }
    if (action === 'askAgain' && customer.questions.length > 0) {
      customer.ask(desk, dice.pick(customer.questions), timeoutMs);
    }
    if (action === 'result') customer.result(desk, key);
    if (action === 'resume') customer.resume(desk, key);
  }

  /** Once the faults have ended: sees that all that is under way comes to rest, and then finishes every job. */
  async conclude(desk: Desk, punctual: boolean): Promise<void> {
    const { timeline } = this.setting;
    const [author, customer, { keys }] = [this.#author, this.#customer, this.#author];
    for (const key of keys) customer.start(desk, key, author.input(), PATIENCE_MS);
    await this.#untilNo(() => keys.filter((key) => !this.#records.of(key)).map((key) => `job/${key} has not started`));
    // An ask may have been lost with its process. After this, each has arrived, and is owed its answer.
    for (const question of customer.questions) customer.ask(desk, question, PATIENCE_MS);
    await this.#untilTaken(desk);
    await this.#untilNo(() => keys.flatMap((key) => this.#modelOf(key, punctual).outstanding()));

    const unfinished = new Set(keys);
    for (const key of keys) {
      customer.result(desk, key, () => unfinished.delete(key));
      this.#send(key, { type: 'finish', token: author.token() });
    }
    await this.#untilTaken(desk);
    await this.#untilNo(() => [...customer.waiting, ...Array.from(unfinished, (key) => `job/${key} has no result`)]);
    await timeline.settle();
  }

  /** Once `retainMs` has passed. Returns the least and the most events that jobs can have processed. */
  check(letters: DeadLetter[], punctual: boolean): { least: number; most: number } {
    const { questions, starts } = this.#customer;
    const models = new Map(this.#author.keys.map((key) => [key, this.#modelOf(key, punctual)]));
    const launches = [...models.values()].flatMap(({ taken }) => taken.filter((order) => order.type === 'launch'));
    for (const [key, model] of models) {
      const own = letters.filter((letter) => letter.key === key);
      const tokenOf = ({ event }: DeadLetter): string => (event!.data as Order).token;
      const { input, diary } = this.#records.of(key)!;
      const conflicts = launches.filter((order) => order.key === key && order.input.token !== input);
      const stray = own.find(({ code }) => !['CONFLICT', 'NOT_STARTED', 'ACTOR_FINISHED'].includes(code));
      assert(!stray, `a failed turn loses nothing: job/${key} has a dead letter: ${stray?.reason}`);
      const found = own.filter(({ code }) => code === 'CONFLICT').map(tokenOf);
      const about = `starts: each startActor of job/${key} with other input is a dead letter`;
      assert.deepEqual(found.sort(), conflicts.map((order) => order.input.token).sort(), about);
      const refused = new Map(own.filter(({ code }) => code !== 'CONFLICT').map((one) => [tokenOf(one), one.code]));
      assert.equal(refused.size + found.length, own.length, `exactly once: job/${key} has a dead letter twice`);
      model.check(refused);
      this.#tally(model, input, diary);
    }
    this.#records.checkGone();
    const certain = this.producer.sent.length + questions.length + launches.length - letters.length;
    return { least: certain + starts.answered, most: certain + starts.made };
  }

  #tally({ taken, dismissed }: JobModel, input: string, diary: { type: string; what?: string }[]): void {
    const { timeline } = this.setting;
    if (input === taken[0]?.token) timeline.note('start:byEvent');
    if (dismissed > 0) timeline.note('child:stopped');
    for (const { type } of taken) timeline.note(`job:${type}`);
    for (const { type, what } of diary) if (type !== 'took') timeline.note(`job:${what ?? type}`);
  }

  #send(key: string, order: Order): void {
    this.producer.send({ agent: 'job', key }, order);
    this.producer.flush();
  }

  #modelOf(key: string, punctual: boolean): JobModel {
    const sent = this.producer.sent.filter(({ to }) => to[0]!.key === key);
    const questions = this.#customer.questions.filter((question) => question.key === key);
    const { lines, setting } = this;
    return new JobModel(this.#records.of(key)!, { key, sent, questions, lines, world: setting.world, punctual });
  }

  async #untilTaken({ system, clock }: Desk): Promise<void> {
    const { timeline } = this.setting;
    await timeline.until('the producer', () => this.producer.sent.every(({ acknowledged }) => acknowledged));
    await timeline.finish('idle', clock, system.idle());
    await timeline.until('the mail of a job', () => !this.#records.holdMail);
    // What that mail has sent may still be on its way.
    await timeline.finish('idle', clock, system.idle());
  }

  #untilNo(outstanding: () => string[]): Promise<void> {
    return this.setting.timeline.until(
      () => `${outstanding().join('; ')}; it`,
      () => outstanding().length === 0,
    );
  }

  readonly #stumble: Stumble = ({ task, what }, times) => {
    const before = this.#stumbled.get(task) ?? 0;
    if (before >= times) return;
    this.#stumbled.set(task, before + 1);
    this.setting.timeline.note(`stumbled:${what}`);
    throw new Error(`told to by ${task}`);
  };
}
