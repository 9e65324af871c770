import assert from 'node:assert/strict';
import { Tools } from '../../../src/gate/tools.js';
import type { System } from '../../../src/index.js';
import { VirtualClock } from '../../../src/testing/virtual-clock.js';
import { agentsFor } from '../agents.js';
import { Dice } from '../dice.js';
import { Disk } from '../disk.js';
import { decideAll, gateOf } from '../gate.js';
import { type Jobs, jobsFor } from '../jobs/jobs.js';
import { judgeRecords, type Report, reportOf } from '../judge.js';
import { Producer } from '../producer.js';
import { Author, eventOf, ORACLE, type Script } from '../script.js';
import { codeOf } from '../threads.js';
import { Timeline } from '../timeline.js';
import { withdrawConsent } from '../withdraw.js';
import { Witness } from '../witness.js';
import { World } from '../world.js';
import { Machine } from './caches.js';
import { Fleet } from './fleet.js';
import { type ClusterSabotage, INPUT, type Member, type Scene } from './member.js';
import { type Action, LEASE_MS, type Leaning, planFor } from './plan.js';
import { ReleaseRecords } from './releases.js';
import { Server } from './server.js';

const START = Date.UTC(2030, 0, 1);
const STEPS = 60;
/** Longer than any pause, cut or late request. */
const AFTERMATH_MS = 4500;
/** Longer than the longest timer. */
const FOREVER_MS = 4e9;

/** One seed's run of several nodes: random traffic among random faults, then calm until everything has ended. */
export class ClusterSimulation {
  readonly #clock: VirtualClock;
  readonly #scene: Scene;
  readonly #author: Author;
  readonly #disk = new Disk();
  readonly #witness = new Witness(this.#disk);
  readonly #world = new World(this.#disk);
  readonly #producer: Producer;
  readonly #jobs: Jobs | undefined;
  readonly #fleet: Fleet;
  /** The node through which the producer sends. */
  #inlet: Member | undefined;
  readonly #opening: Leaning['opening'];
  #calm = false;

  constructor(seed: number, sabotage: ClusterSabotage, leaning: Leaning) {
    const dice = new Dice(seed);
    const clock = new VirtualClock(START, seed);
    const plan = planFor(dice, leaning);
    const timeline = new Timeline(clock, () => {
      this.#producer.flush();
      this.#jobs?.producer.flush();
    });
    const now = (): number => clock.now();
    const [present, older] = agentsFor(dice, false, {
      dawdle: () => clock.skipTo(now() + 15),
      killShard: () => void this.#fleet.members.map(({ threads }) => threads.killRunning()),
      toolTimeoutMs: plan.toolTimeoutMs,
    });
    const jobs = jobsFor(seed, { clock, disk: this.#disk, world: this.#world, timeline });
    this.#jobs = jobs;
    for (const [index, agent] of jobs?.agents.entries() ?? []) [present, older][index]!.push(agent);
    this.#world.checkCancelsTaken = (actor, before) => this.#witness.cancelsTaken(this.#producer.sent, actor, before);
    const tools = new Tools(present);
    const machine = new Machine(() => this.#scene);
    this.#clock = clock;
    this.#opening = leaning.opening;
    this.#author = new Author(dice);
    this.#producer = new Producer(now, () => {}, timeline.fail);
    this.#scene = {
      clock,
      dice,
      plan,
      timeline,
      sabotage,
      server: new Server(
        now,
        this.#disk,
        (check) => timeline.observe(check),
        (what) => timeline.note(what),
      ),
      machine,
      releases: new ReleaseRecords(),
      gateOf: (process) => gateOf(process, tools, this.#world, timeline, jobs?.lines),
      strikes: (fault) => !this.#calm && dice.chance(plan.faults[fault]) && timeline.note(fault),
    };
    const versions = [older, present].map((agents) => codeOf(agents, { clock, disk: machine, fail: timeline.fail }));
    this.#fleet = new Fleet(this.#scene, versions, {
      listen: ({ system }) => {
        system.subscribe('news.>', (event) => timeline.observe(() => this.#witness.hear(event)));
        system.subscribe('callboard.>', (event) => timeline.observe(() => this.#world.hear(event)));
      },
      changed: () => void (this.#inlet?.ready || this.#chooseInlet()),
    });
  }

  async run(): Promise<Report> {
    const { dice, plan, timeline } = this.#scene;
    const { sent } = this.#producer;
    for (let count = 0; count < plan.nodes; count++) this.#fleet.join();
    if (this.#opening) await this.#play(this.#opening);
    for (let step = 0; step < STEPS; step++) {
      this.#jobs?.act(this.#fleet.ready);
      await this.#act(dice.weighted(plan.actions));
      // Sometimes the next thing happens in the midst of this one.
      if (dice.chance(0.5)) await timeline.settle();
      else for (let ticks = dice.between(0, 6); ticks > 0; ticks--) await new Promise(setImmediate);
    }
    this.#calm = true;
    // Only the later code can run the actors that it has migrated.
    if (this.#fleet.deployed) this.#fleet.lead(1);
    for (const member of this.#fleet.members.filter(({ rank }) => rank < this.#fleet.rank)) this.#fleet.end(member);
    await timeline.advance(AFTERMATH_MS);
    await timeline.until('the producer', () => sent.every(({ acknowledged }) => acknowledged));
    await this.#jobs?.conclude(await this.#untilShared(), false);
    const member = await this.#untilDone();
    const checks = { disk: this.#disk, witness: this.#witness, world: this.#world, timeline, jobs: this.#jobs };
    const { records } = await judgeRecords(member, { ...checks, sent, punctual: false });
    for (const { node } of this.#fleet.members)
      assert.equal(node.stats().pending, 0, 'stats: nothing is pending when all is done');
    const { last } = this.#scene.server.span(INPUT);
    await timeline.until('trimming the input', () => this.#scene.server.span(INPUT).first > last);
    return reportOf(records, timeline.tally);
  }

  end(): void {
    this.#calm = true;
    for (const member of this.#fleet.members) member.end();
  }

  async #play(opening: NonNullable<Leaning['opening']>): Promise<void> {
    this.#calm = true;
    await this.#untilShared();
    await opening({
      fleet: this.#fleet,
      advance: (ms) => this.#scene.timeline.advance(ms),
      call: (key, takesMs) => {
        this.#producer.send({ agent: 'worker', key }, this.#author.allowedCall(takesMs));
        this.#producer.flush();
      },
    });
    this.#calm = false;
  }

  async #act(action: Action): Promise<unknown> {
    const { dice, timeline } = this.#scene;
    const [author, producer, fleet] = [this.#author, this.#producer, this.#fleet];
    const any: Member | undefined = dice.pick(fleet.members);
    const ready: Member | undefined = dice.pick(fleet.ready);
    timeline.note(action);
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
      case 'move':
        return this.#chooseInlet();
      case 'ask':
        return ready && this.#ask(ready.system);
      case 'idle':
        return ready && void this.#idle(ready.system).catch(() => {});
      case 'decide':
        return ready && void decideAll(ready.system, dice, this.#world, timeline);
      case 'withdraw':
        return withdrawConsent(author, producer, this.#world, this.#clock);
      case 'lockdown':
        this.#world.lockdown = !this.#world.lockdown;
        return;
      case 'wait':
        return timeline.advance(dice.pick([1, 10, 60, 500, 1500]));
      case 'killShard':
        return ready?.threads.killAny();
      case 'crash':
        return any && fleet.end(any);
      case 'stop':
        return ready && fleet.stop(ready);
      case 'pause':
        return any?.clock.pause(dice.pick([300, 1200, 4000]));
      case 'cut':
        return any?.network.cut(dice.pick([100, 1200, 4000]));
      case 'fillDisk':
        return ready && Object.assign(ready, { diskFullUntil: this.#clock.now() + dice.pick([500, 4000]) });
      case 'wipe':
        return this.#scene.machine.wipeAny();
      case 'deploy':
        // The code of the next node is the other of the two.
        if (fleet.deployed) timeline.note(fleet.rank === 1 ? 'rollback' : 'redeploy');
        fleet.lead(1 - fleet.rank);
        return fleet.join();
      case 'join':
        return fleet.join();
    }
  }

  #chooseInlet(): void {
    const { dice, plan, server } = this.#scene;
    this.#inlet = dice.pick(this.#fleet.ready);
    const plainly = async (subject: string, event: object): Promise<void> => {
      const payload = JSON.stringify({ specversion: '1.0', source: '/plain', ...event });
      server.append({ stream: INPUT, subject, payload });
    };
    const system = this.#inlet?.system;
    this.#producer.connect(system && plan.plain ? { send: system.send, publish: plainly } : system);
    this.#jobs?.producer.connect(system);
  }

  #ask(system: System): void {
    const { timeline } = this.#scene;
    const script: Script = { type: 'work', op: 'reply', token: `<question ${timeline.tally.ask}>` };
    system.ask(ORACLE.agent, ORACLE.key, eventOf(script), { timeoutMs: 2000 }).then(
      (answer) => timeline.observe(() => this.#witness.replied(ORACLE, script, answer)),
      () => {},
    );
  }

  async #idle(system: System): Promise<void> {
    const news = this.#producer.sent.filter(({ acknowledged, to }) => acknowledged && to.length > 1);
    await system.idle();
    this.#scene.timeline.observe(() =>
      news.map(({ to, script }) => to.map((one) => this.#witness.idleAfter(one, script))),
    );
  }

  async #untilShared(): Promise<Member> {
    const { timeline, plan } = this.#scene;
    await timeline.until('sharing out the partitions', () => {
      const { members } = this.#fleet;
      const shares = members.map(
        ({ input }) => input.ownership.leases.filter(({ cursor }) => cursor !== undefined).length,
      );
      const even = Math.max(...shares) - Math.min(...shares) <= 1;
      const all = shares.reduce((sum, share) => sum + share, 0) === plan.settings.partitions;
      return all && even && members.every(({ ready, node }) => ready && node.problems().length === 0);
    });
    return this.#fleet.members[0]!;
  }

  /** Nodes tick all the time, so long waits are skipped, as if every machine had slept. */
  async #untilDone(): Promise<Member> {
    const { timeline } = this.#scene;
    for (let round = 0; ; round++) {
      const member = await this.#untilShared();
      await timeline.finish('idle', member.clock, this.#idle(member.system));
      await timeline.advance(LEASE_MS / 5);
      if ((['wakes', 'heldMail', 'calls', 'outbox'] as const).every((table) => this.#disk.rows(table).length === 0))
        return member;
      assert(round < 100, 'the work never ends');
      // A skip can cost a node its leases. A partition that has just been opened keeps its answers for up to two windows,
      // and each sweep may come a minute late.
      if (round % 25 === 24) await timeline.advance(3 * this.#scene.plan.settings.duplicateWindowMs + LEASE_MS);
      else this.#clock.skipTo(this.#clock.now() + FOREVER_MS);
    }
  }
}
