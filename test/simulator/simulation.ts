import { Tools } from '../../src/gate/tools.js';
import type { System } from '../../src/index.js';
import { VirtualClock } from '../../src/testing/virtual-clock.js';
import { agentsFor } from './agents.js';
import { Dice } from './dice.js';
import { Disk } from './disk.js';
import { decideAll, gateOf } from './gate.js';
import { Host } from './host.js';
import { type Jobs, jobsFor } from './jobs/jobs.js';
import { judge, type Report } from './judge.js';
import { type Action, planFor } from './plan.js';
import type { Sabotage, Surroundings } from './process.js';
import { Producer } from './producer.js';
import { Author, eventOf, ORACLE, type Script } from './script.js';
import { Timeline } from './timeline.js';
import { withdrawConsent } from './withdraw.js';
import { Witness } from './witness.js';
import { World } from './world.js';

const START = Date.UTC(2030, 0, 1);
const STEPS = 50;
/** Longer than the longest timer. */
const FOREVER_MS = 4e9;

/** One seed's run: random traffic among random faults, then calm until everything has ended. */
export class Simulation {
  readonly #clock: VirtualClock;
  readonly #dice: Dice;
  readonly #plan: ReturnType<typeof planFor>;
  readonly #author: Author;
  readonly #disk: Disk;
  readonly #timeline: Timeline;
  readonly #witness: Witness;
  readonly #world: World;
  readonly #producer: Producer;
  readonly #jobs: Jobs | undefined;
  readonly #host: Host;
  #calm = false;

  constructor(seed: number, sabotage: Sabotage) {
    const dice = new Dice(seed);
    const clock = new VirtualClock(START, seed);
    const plan = planFor(dice);
    const disk = new Disk();
    const timeline = new Timeline(clock, () => {
      this.#producer.flush();
      this.#jobs?.producer.flush();
    });
    this.#dice = dice;
    this.#clock = clock;
    this.#plan = plan;
    this.#disk = disk;
    this.#timeline = timeline;
    this.#author = new Author(dice);
    this.#world = new World(disk);
    this.#witness = new Witness(disk);
    this.#producer = new Producer(
      () => clock.now(),
      ({ to, script }) => timeline.observe(() => to.map((one) => this.#witness.acknowledged(one, script))),
      timeline.fail,
    );
    const versions = agentsFor(dice, plan.punctual, {
      dawdle: () => void (plan.punctual || clock.skipTo(clock.now() + 15)),
      killShard: () => {
        plan.punctual = false;
        this.#host.killRunningShard();
      },
    });
    const jobs = jobsFor(seed, { clock, disk, world: this.#world, timeline });
    this.#jobs = jobs;
    for (const [index, agent] of jobs?.agents.entries() ?? []) versions[index]!.push(agent);
    this.#world.checkCancelsTaken = (actor, before) => this.#witness.cancelsTaken(this.#producer.sent, actor, before);
    const tools = new Tools(versions[0]);
    const around: Surroundings = {
      ...plan.layout,
      clock,
      dice,
      disk,
      sabotage,
      gateOf: (process) => gateOf(process, tools, this.#world, timeline, jobs?.lines),
      strikes: (fault) => !this.#calm && dice.chance(plan.faults[fault] ?? 0) && timeline.note(fault),
      crash: () => this.#host.crash(),
      fail: timeline.fail,
    };
    this.#host = new Host(versions, around, timeline, {
      listen: (system) => this.#listen(system),
      connect: (system) => {
        this.#producer.connect(system);
        jobs?.producer.connect(system);
      },
    });
  }

  async run(): Promise<Report> {
    const timeline = this.#timeline;
    const { sent } = this.#producer;
    this.#host.boot();
    for (let step = 0; step < STEPS; step++) {
      this.#jobs?.act(this.#host.ready ? [this.#host.process] : []);
      await this.#act(this.#dice.weighted(this.#plan.actions));
      // Sometimes the next thing happens in the midst of this one.
      if (this.#dice.chance(0.5)) await timeline.settle();
      else for (let ticks = this.#dice.between(0, 6); ticks > 0; ticks--) await new Promise(setImmediate);
      this.#witness.count(this.#host.process.node.stats(), false);
    }
    if (this.#host.rolledBack) this.#host.deploy();
    await this.#rest();
    this.#calm = true;
    await timeline.until('the producer', () => sent.every(({ acknowledged }) => acknowledged));
    await this.#jobs?.conclude(this.#host.process, this.#plan.punctual);
    await timeline.advance(FOREVER_MS);
    const checks = { disk: this.#disk, witness: this.#witness, world: this.#world, timeline, jobs: this.#jobs };
    return judge(this.#host.process, { ...checks, sent, punctual: this.#plan.punctual });
  }

  end(): void {
    this.#calm = true;
    this.#host.process.kill();
  }

  async #act(action: Action): Promise<unknown> {
    const [dice, author, producer, host] = [this.#dice, this.#author, this.#producer, this.#host];
    this.#timeline.note(action);
    switch (action) {
      case 'send':
      case 'publish':
        for (let count = dice.pick([1, 1, 2, 8]); count > 0; count--) {
          if (action === 'send') producer.send(author.address(), author.mail());
          else producer.publish(author.key(), author.news());
        }
        return producer.flush();
      case 'repeat':
        return producer.sent.length > 0 && void producer.repeat(dice.pick(producer.sent));
      case 'ask':
        return host.ready && this.#ask();
      case 'decide':
        return host.ready && void decideAll(host.process.system, dice, this.#world, this.#timeline);
      case 'withdraw':
        return withdrawConsent(author, producer, this.#world, this.#clock);
      case 'lockdown':
        this.#world.lockdown = !this.#world.lockdown;
        return;
      case 'inspect':
        return host.ready && void host.process.system.inspect('worker', author.key()).catch(() => {});
      case 'wait':
        return this.#timeline.advance(dice.pick([1, 10, 60, 500, 3000]));
      case 'jump':
        return this.#clock.skipTo(this.#clock.now() + dice.pick([50, 1000, 25_000]));
      case 'killShard':
        return host.killAnyShard();
      case 'crash':
        return host.crash();
      case 'deploy':
        return host.deploy();
      case 'stop':
        return host.stop();
      case 'rest':
        return this.#rest();
    }
  }

  #listen(system: System): void {
    const timeline = this.#timeline;
    system.subscribe('news.>', (event) => timeline.observe(() => this.#witness.hear(event)));
    system.subscribe('callboard.>', (event) => timeline.observe(() => this.#world.hear(event)));
    system.subscribe('callboard.actor.parked', () => timeline.note('parked'));
    system.subscribe('callboard.actor.failed', ({ data }) => {
      if ((data as { backoffMs: number }).backoffMs > 0) timeline.note('backoff');
    });
  }

  #ask(): void {
    const timeline = this.#timeline;
    const script: Script = { type: 'work', op: 'reply', token: `<question ${timeline.tally.ask}>` };
    this.#host.process.system.ask(ORACLE.agent, ORACLE.key, eventOf(script), { timeoutMs: 2000 }).then(
      (answer) => timeline.observe(() => this.#witness.replied(ORACLE, script, answer)),
      (error) => this.#plan.punctual && timeline.fail(error),
    );
  }

  /** Waits for `idle` among the faults, and then counts with none. */
  async #rest(): Promise<void> {
    const [timeline, host] = [this.#timeline, this.#host];
    await timeline.until('a start', () => host.ready);
    const { system, clock } = host.process;
    const news = this.#producer.sent.filter(({ acknowledged, to }) => acknowledged && to.length > 1);
    const check = () => news.map(({ to, script }) => to.map((one) => this.#witness.idleAfter(one, script)));
    const idle = system.idle().then(
      () => timeline.observe(check),
      // A store that fails for long enough ends the wait.
      (error) => (error.code === 'STORE_FAILED' ? undefined : Promise.reject(error)),
    );
    await timeline.finish('idle', clock, idle);
    this.#calm = true;
    await timeline.until('rest', () => host.atRest);
    this.#witness.count(host.process.node.stats(), true);
    this.#calm = false;
  }
}
