import { types } from 'node:util';
import type { Approval } from '../../agent/approval.js';
import { quote } from '../../base/errors.js';
import { loggerFor } from '../../base/log.js';
import type { EventInput } from '../../event/cloud-event.js';
import type { DeadLetter } from '../../partition/dead-letters.js';
import { startOn } from '../create-test-system.js';
import { Harness } from '../harness.js';
import type { Prepared } from '../prepared.js';
import { FaultyTools } from './faulty-tools.js';
import { type CrashStep, type DecisionStep, type InputStep, inputsOf, type PlayedStep, type Step } from './story.js';
import { isStray } from './subjects.js';
import { TurnNotes } from './turn-notes.js';
import type { ExploredSystem, Invariant, OpenWorld } from './world.js';

const NO_FAILURE = 'no actor fails';

/** A few actors need no more, and each partition costs time at every start and commit. */
const PARTITIONS = 4;

/** The dead letters that an agent's own code makes, beside those of a failed turn. The others refuse input. */
const OWN_FAULTS: readonly string[] = ['TURN_FAILED', 'LIMIT_EXCEEDED', 'UNSTORABLE_VALUE', 'UNKNOWN_AGENT'];

/** Ends a run in which an invariant does not hold. */
export class Broken {
  constructor(
    readonly invariant: string,
    readonly cause: unknown,
  ) {}
}

/** Ends a run whose steps have rung more than `maxAlarms`. */
export class TooLong {}

/** One system, to which steps happen. */
export class Run {
  /** The steps that it has been given. An advance in which an invariant broke is cut short there. */
  readonly steps: Step[] = [];
  /** What a reader of a step cannot see from it. */
  readonly remarks = new Map<Step, string>();
  readonly played: PlayedStep[] = [];
  /** The events so far, by id. */
  readonly sent = new Map<string, { type: string; time?: string | undefined }>();
  readonly harness: Harness;
  readonly tools: FaultyTools;
  readonly notes: TurnNotes;
  /** The most crash points that one step has had. */
  mostPoints = 0;
  /** The number of alarms that have rung. */
  alarms = 0;
  maxAlarms = Infinity;
  system!: ExploredSystem;
  readonly #outages: { from: number; to: number }[] = [];
  /** The crash that is to fall inside the next step, and then inside the present one. */
  #coming: CrashStep | undefined;
  #armed: CrashStep | undefined;
  #struck: CrashStep | undefined;
  #points = 0;
  #ids = 0;
  #refused: { error: unknown } | undefined;
  readonly #seen = { announced: 0, deadLetters: 0, changes: 0 };

  constructor(
    readonly world: OpenWorld,
    prepared: Prepared,
  ) {
    this.notes = new TurnNotes(loggerFor(world.options.logger ?? false));
    this.tools = new FaultyTools(() => this.harness.clock, world.lateMs);
    const options = { ...world.options, partitions: world.options.partitions ?? PARTITIONS, logger: this.notes.logger };
    this.harness = new Harness(options, (moment) => this.#reach(moment), prepared, this.tools.interfere);
  }

  now(): number {
    return this.harness.clock.now();
  }

  async open(): Promise<void> {
    this.system = (await startOn(this.harness, this.world.agents)) as ExploredSystem;
  }

  /** Rejects with `Broken`. */
  async play(step: Step): Promise<void> {
    this.steps.push(step);
    if ('crash' in step && step.crash !== 'now') {
      this.#coming = step;
      return;
    }
    const began = this.now();
    try {
      await this.#perform(step);
    } catch (error) {
      if ('advance' in step) this.steps.splice(-1, 1, { advance: Math.min(step.advance, this.now() - began) });
      throw error;
    }
  }

  /** Checks the invariants after a story in which nothing happened. */
  async pause(): Promise<void> {
    this.#coming = undefined;
    await this.#perform({ advance: 0 });
  }

  /** Ends the faults, and checks what must hold in the end. */
  async finish(): Promise<void> {
    const { eventually, settleMs } = this.world;
    this.maxAlarms = Infinity;
    if (Object.keys(eventually).length === 0) return;
    this.#coming = undefined;
    for (const tool of [...this.tools.faults.keys()]) await this.#perform({ tool, will: 'succeed' });
    await this.#perform({ advance: Math.max(this.tools.lastLandingAt - this.now(), 0) + settleMs });
    await this.#checkAll(eventually);
  }

  async close(): Promise<void> {
    this.harness.kill();
    await this.harness.tools.used.close();
  }

  waiting(): Promise<Approval[]> {
    return this.system.approvals.list({ limit: Infinity });
  }

  deadLetters(): Promise<DeadLetter[]> {
    return this.system.deadLetters.list({ limit: Infinity });
  }

  async #perform(step: Step): Promise<void> {
    [this.#armed, this.#coming, this.#points] = [this.#coming, undefined, 0];
    if ('advance' in step) {
      await this.#tell(step);
      await this.#advanceTo(this.now() + step.advance);
    } else if ('tool' in step) {
      await this.#tell(step);
      this.tools.set(step);
    } else if ('crash' in step) this.#crash(step);
    else if ('approve' in step || 'reject' in step) await this.#decide(step);
    else {
      const deliveries: (() => Promise<unknown>)[] = [];
      for (const input of inputsOf(step)) deliveries.push(await this.#prepare(input));
      for (const deliver of deliveries) this.#begin(deliver());
    }
    await this.#settle();
    this.#armed = undefined;
    if (!('advance' in step)) this.mostPoints = Math.max(this.mostPoints, this.#points);
    if (this.played.length > 0) await this.#check();
  }

  async #tell(step: Exclude<Step, { together: unknown }>, more?: object): Promise<void> {
    const played = { ...step, ...more, at: this.now() };
    this.played.push(played);
    try {
      await this.world.onStep?.(played);
    } catch (error) {
      throw new Broken('onStep', error);
    }
  }

  /** A producer that finds a mailbox full waits, and the story goes on without it. */
  #begin(work: Promise<unknown>): void {
    work.catch((error) => {
      this.#refused ??= { error };
    });
  }

  /** The event goes under a fixed id, so that one that is sent again after a crash is known for a repeat. */
  async #prepare(step: InputStep): Promise<() => Promise<unknown>> {
    const { harness, world } = this;
    const ownId = `story-${++this.#ids}`;
    if ('start' in step) {
      this.sent.set(ownId, { type: `start ${step.start}` });
      await this.#tell(structuredClone(step));
      return () =>
        harness.persist(({ sender }) => sender.send(step.start, step.key, step.input, { id: ownId, start: true }));
    }
    const plain = 'send' in step && world.agents.find(({ name }) => name === step.send)?.plain;
    const id = step.id ?? (!plain && typeof step.event.id === 'string' ? step.event.id : ownId);
    const repeat = this.sent.has(id);
    const aged = step.ageMs === undefined || plain ? undefined : new Date(this.now() - step.ageMs).toISOString();
    const time = repeat ? this.sent.get(id)!.time : aged;
    this.sent.set(id, { type: step.event.type, time });
    const event = { ...step.event, ...(time && { time }), ...(!plain && { id }) };
    const stray = 'publish' in step && isStray(world.agents, step.publish, event.type);
    if (stray) this.remarks.set(step, 'not its own subject');
    await this.#tell(step, { id, event: structuredClone(event), ...(repeat && { repeat }), ...(stray && { stray }) });
    return () =>
      harness.persist(({ sender }) =>
        'send' in step
          ? sender.send(step.send, step.key, event, { id })
          : sender.publish(step.publish, event as EventInput, { id }),
      );
  }

  async #decide(step: DecisionStep): Promise<void> {
    const approve = 'approve' in step;
    const wanted = approve ? step.approve : step.reject;
    const all = await this.#undisturbed(() => this.waiting());
    const call = all.filter(({ tool, key }) => tool === wanted && key === (step.key ?? key))[(step.nth ?? 1) - 1];
    if (!call) return;
    await this.#tell(step, { key: call.key });
    const decided = this.harness.persist(({ system }, again) =>
      system.approvals
        .decide(call.id, { approve, by: call.approver ? call.caller! : 'explorer', approver: call.approver })
        .catch((error) => {
          // It was committed before the crash, or it expired in the downtime.
          if (!(again && error?.code === 'NOT_FOUND')) throw error;
        }),
    );
    this.#begin(decided);
  }

  async #advanceTo(time: number): Promise<void> {
    const { clock } = this.harness;
    while (clock.nextAt <= time) {
      clock.skipTo(clock.nextAt);
      if (++this.alarms > this.maxAlarms) throw new TooLong();
      await this.#settle();
      // Most alarms are the runtime's housekeeping, which changes nothing that an invariant could see.
      if (this.#changes() !== this.#seen.changes && this.now() < time) await this.#undisturbed(() => this.#check());
    }
    clock.skipTo(time);
  }

  #changes(): number {
    return this.notes.turns.length + this.tools.changes + this.#outages.length + this.system.announced.length;
  }

  #reach(moment: string): false {
    const crash = this.#armed;
    if (++this.#points === crash?.crash) {
      this.remarks.set(crash, `in the next step, ${moment.replace(/commit \d+/, 'a commit')}`);
      this.#crash(crash);
    }
    // The harness would restart at once.
    return false;
  }

  #crash(step: CrashStep): void {
    [this.#struck, this.#armed] = [step, undefined];
    this.harness.kill();
  }

  /** What the explorer or an invariant reads is no part of the story, so no crash falls in it. */
  async #undisturbed<Result>(read: () => Promise<Result>): Promise<Result> {
    const [armed, points] = [this.#armed, this.#points];
    this.#armed = undefined;
    const result = await read();
    [this.#armed, this.#points] = [armed, points];
    return result;
  }

  async #settle(): Promise<void> {
    const { harness } = this;
    await harness.settle();
    const crash = this.#struck;
    if (crash) {
      this.#struck = undefined;
      const outage = { from: this.now(), to: this.now() + (crash.downtimeMs ?? 0) };
      this.#outages.push(outage);
      await this.#tell(crash);
      // Late calls land while the system is down.
      await harness.clock.advanceTo(outage.to, harness.settle);
      await harness.restart();
      await harness.settle();
    }
    if (this.#refused) throw this.#refused.error;
  }

  async #check(): Promise<void> {
    this.#seen.changes = this.#changes();
    if (!this.world.actorsMayFail) await this.#checkActors();
    await this.#checkAll(this.world.invariants);
  }

  async #checkAll(invariants: Record<string, Invariant>): Promise<void> {
    const past = { story: this.played, step: this.played.at(-1)!, outages: this.#outages };
    for (const [name, invariant] of Object.entries(invariants)) {
      try {
        const result = await invariant(this.system, past);
        if (types.isNativeError(result) || result instanceof Error)
          throw new Error(`it returned ${result}`, { cause: result });
        if (!result && result !== undefined) throw new Error(`it returned ${quote(result)}`);
      } catch (error) {
        throw new Broken(name, error);
      }
    }
  }

  async #checkActors(): Promise<void> {
    const { announced } = this.system;
    const failed = announced.slice(this.#seen.announced).find(({ type }) => type === 'callboard.actor.failed');
    // A crash can lose the line of the log.
    const deadLetters = this.notes.deadLetters + this.#outages.length;
    const letters = deadLetters === this.#seen.deadLetters ? [] : await this.deadLetters();
    Object.assign(this.#seen, { announced: announced.length, deadLetters });
    const fault = letters.find(({ code }) => OWN_FAULTS.includes(code)) ?? (failed?.data as DeadLetter | undefined);
    if (!fault) return;
    const { agent, key, reason } = fault;
    const error = new Error(agent === undefined ? reason : `agent "${agent}", key ${quote(key)}: ${reason}`);
    const stack = fault.stack ?? (failed && (await this.system.inspect(agent!, key!))?.failure?.stack);
    throw new Broken(NO_FAILURE, Object.assign(error, stack && { stack }));
  }
}
