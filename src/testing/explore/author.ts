import type { ToolDefinition } from '../../agent/define-tool.js';
import { actorId } from '../../agent/keys.js';
import { Cast } from './cast.js';
import type { Catalogue } from './catalogue.js';
import type { Dice } from './dice.js';
import { isPatient, outlast } from './outage.js';
import { followTimers, passTime, waitsOf } from './passing-time.js';
import type { Run } from './run.js';
import { makeStep, type Source } from './source.js';
import {
  FATES,
  type Fate,
  type InputStep,
  type PublishStep,
  type SendStep,
  type Step,
  type ToolStep,
} from './story.js';
import { isStray, patternsOf, subjectFor } from './subjects.js';
import type { Fault } from './world.js';

/** The share of events that are chosen to suit their actor. The others try what it does with the unexpected. */
const STEERED = 0.9;
/** How many events are drawn in search of one that suits. */
const DRAWS = 6;

/** An event counts as new to a state until it has been aimed at it this often. */
const NEW_TRIES = 4;

/** What the stories of one exploration learn from each other. */
export class Lessons {
  /** By tool, the source whose event last led to a call of it. */
  readonly causes = new Map<string, Source>();
  /** The tools that have been called just because time passed. */
  readonly timed = new Set<string>();
  /** By agent, state and type, how often such an event was aimed at an actor that had just got there. */
  readonly tries = new Map<string, number>();

  canProvoke(tool: string): boolean {
    return this.causes.has(tool) || this.timed.has(tool);
  }
}

type Made = ReturnType<typeof makeStep> & { source: Source };
type Move = { weight: number; steps(): AsyncIterable<Step> | Iterable<Step> };

/**
 * Makes up a story while it is played, since a good next step depends on the timers and approvals that there are. Each
 * story uses only some of the event types and faults: with all at once, none would go on for long enough to get deep.
 */
export class Author {
  readonly #cast: Cast;
  readonly #sources: Source[];
  readonly #toolNames: string[];
  readonly #faults: Set<Fault>;
  readonly #fates: Fate[];
  readonly #moves: Move[];
  readonly #horizonMs: number;
  readonly #decides: number;
  readonly #interrupts: number;
  readonly #started = new Set<string>();
  readonly #repeatable: (PublishStep | SendStep)[] = [];

  constructor(
    private readonly run: Run,
    private readonly catalogue: Catalogue,
    tools: readonly ToolDefinition[],
    private readonly dice: Dice,
    /** Is told where each input came from, which its shrinking needs. */
    private readonly origins: WeakMap<InputStep, Source>,
    private readonly lessons: Lessons,
  ) {
    const { faults, blindMs } = run.world;
    this.#cast = new Cast(run.notes);
    this.#toolNames = tools.map(({ name }) => name);
    const all = [...catalogue.sources, ...catalogue.starters.values()];
    const types = [...new Set(catalogue.sources.map(({ type }) => type))];
    const chosen = dice.some(types, dice.pick([3 / types.length, 0.5, 0.5, 1]));
    this.#sources = all.filter(({ type }) => type === undefined || chosen.includes(type));
    const share = dice.pick([0, 0.3, 0.3, 0.5, 0.5, 0.5, 0.8, 1]);
    this.#faults = new Set(faults.filter(() => dice.chance(share)));
    this.#fates = tools.length > 0 ? FATES.filter((fate) => this.#faults.has(fate as Fault)) : [];
    this.#horizonMs = Math.min(dice.pick([10_000, 600_000, Infinity, Infinity]), blindMs);
    this.#decides = dice.pick([0, 0.15, 0.5]);
    this.#interrupts = dice.pick([0.2, 0.5, 0.8]);
    const breaks = this.#fates.some((fate) => fate !== 'land late');
    const long = dice.chance(faults.includes('crash') ? 0.5 : 0.2);
    const breakable = breaks ? tools.filter((tool) => long || !isPatient(tool)) : [];
    const slow = this.#fates.filter((fate) => fate !== 'fail');
    const hasInputs = all.length > 0;
    const often = (): number => dice.pick([0.5, 1, 2]);
    this.#moves = [
      { weight: hasInputs ? 10 : 0, steps: () => this.#inputs() },
      { weight: hasInputs ? dice.pick([0, 1, 3]) : 0, steps: () => this.#together() },
      { weight: 4 * often(), steps: () => this.#advance() },
      { weight: this.#fates.length > 0 ? 2.5 * often() : 0, steps: () => this.#tool() },
      { weight: slow.length > 0 ? 1.5 * often() : 0, steps: () => this.#slowCall(slow) },
      { weight: breakable.length > 0 ? often() : 0, steps: () => this.#outage(breakable) },
      { weight: this.#faults.has('crash') ? often() : 0, steps: () => this.#crash() },
      { weight: this.#faults.has('repeat') ? often() : 0, steps: () => this.#repeat() },
    ].filter(({ weight }) => weight > 0);
  }

  /** Each step must be played before the next is asked for. */
  async *story(maxSteps: number): AsyncGenerator<Step> {
    const length = this.dice.integer(Math.ceil(maxSteps / 2), maxSteps);
    for await (const step of this.#steps()) {
      yield step;
      if (this.run.steps.length === length) return;
    }
  }

  async *#steps(): AsyncGenerator<Step> {
    // Some calls are made only once, at an actor's start.
    while (this.#fates.length > 0 && this.dice.chance(0.6)) yield* this.#tool();
    for (;;) {
      const [calls, turns] = [this.run.system.calls.length, this.run.notes.turns.length];
      if (this.dice.chance(this.#decides)) yield* this.#decision();
      yield* this.dice.weighted(this.#moves).steps();
      yield* this.#interruption(calls);
      yield* this.#novelty(turns);
    }
  }

  #make(source: Source, key?: string): Made | undefined {
    try {
      const made = makeStep({ ...source, keys: this.#cast.keysOf(source) }, this.dice, key);
      this.origins.set(made.step, source);
      return { ...made, source };
    } catch {
      // The source has made a step before, so its schema takes very few values. Another move is made instead.
      return undefined;
    }
  }

  /** An input that its actor can take. It is drawn and then judged, since its key may come from anywhere in its data. */
  #suitable(sources: readonly Source[], wanted?: string): Made | undefined {
    for (let draws = 0; draws < DRAWS && sources.length > 0; draws++) {
      const made = this.#make(this.dice.weighted(sources));
      if (!made || made.key !== (wanted ?? made.key)) continue;
      // One that is invalid on purpose has no key, and suits as well as it ever will.
      if (made.key === undefined || this.#cast.takes(made.source, made.key)) return made;
    }
    return undefined;
  }

  /** The story's own types come first. When its actors can take none of them, another moves them on. */
  #next(steered = STEERED): Made | undefined {
    const { dice } = this;
    if (this.#sources.length === 0) return undefined;
    const suitable = dice.chance(steered) && (this.#suitable(this.#sources) ?? this.#suitable(this.catalogue.sources));
    return suitable || this.#make(dice.weighted(this.#sources));
  }

  /** An event for an actor that has just begun a call, if that is still under way. */
  *#interruption(callsBefore: number): Generator<Step> {
    const { dice, run, catalogue } = this;
    const pending = run.system.calls.slice(callsBefore).filter(({ outcome }) => outcome === 'pending');
    if (pending.length === 0 || !dice.chance(this.#interrupts)) return;
    const { agent, key } = dice.pick(pending);
    const takers = catalogue.sources.filter((source) => source.agent.name === agent && this.#cast.takes(source, key));
    const made = this.#suitable(takers, key);
    if (made) yield* this.#inputs(made);
  }

  /** An event that has seldom been tried in the state that an actor has just reached. A rare state may not come again. */
  *#novelty(turnsBefore: number): Generator<Step> {
    const { dice, run, catalogue } = this;
    const { tries } = this.lessons;
    const turns = run.notes.turns.slice(turnsBefore);
    if (turns.length === 0 || dice.chance(0.3)) return;
    const { agent, key } = dice.pick(turns);
    const state = JSON.stringify(run.notes.actors.get(actorId(agent, key))?.value);
    const nameOf = ({ type }: Source): string => `${agent} ${state} ${type}`;
    const untried = catalogue.sources.filter(
      (source) =>
        source.agent.name === agent && (tries.get(nameOf(source)) ?? 0) < NEW_TRIES && this.#cast.takes(source, key),
    );
    const made = this.#suitable(untried, key);
    if (!made) return;
    tries.set(nameOf(made.source), (tries.get(nameOf(made.source)) ?? 0) + 1);
    yield* this.#inputs(made);
  }

  /** An event, mostly after the start of its actor if that needs one. */
  *#inputs(made = this.#next()): Generator<InputStep> {
    if (!made) return;
    const { dice } = this;
    const { step, key, source } = made;
    if ('start' in step) this.#started.add(actorId(step.start, step.key));
    else {
      const starter = this.catalogue.starters.get(source.agent.name);
      const isNew = starter && key !== undefined && !this.#started.has(actorId(source.agent.name, key));
      const start = isNew && dice.chance(0.9) && this.#make(starter, key);
      if (start) yield* this.#inputs(start);
      this.#disturb(step, source);
    }
    const { calls } = this.run.system;
    const before = calls.length;
    yield step;
    for (const { tool } of calls.slice(before)) this.lessons.causes.set(tool, source);
  }

  #disturb(step: PublishStep | SendStep, source: Source): void {
    const { dice, run } = this;
    if ('publish' in step || !source.agent.definition.plain) {
      const mostMs = Math.min(this.#horizonMs, run.now());
      if (this.#faults.has('old event') && mostMs > 0 && dice.chance(0.3)) step.ageMs = dice.duration(mostMs);
      else if (dice.chance(0.5)) step.ageMs = 0;
    }
    if (this.#faults.has('repeat') && dice.chance(0.3)) {
      step.id = `e${this.#repeatable.length + 1}`;
      this.#repeatable.push(step);
    }
    if ('publish' in step && this.#faults.has('stray') && dice.chance(0.1)) {
      const { agents } = run.world;
      const { type, subject = 'a' } = step.event;
      const hearers = dice.chance(0.7) ? [source.agent.definition] : agents;
      const subjects = hearers.flatMap((agent) =>
        patternsOf(agent).map((each) => subjectFor(each, type, subject, agent)),
      );
      const others = subjects.filter((each) => isStray(agents, each, type));
      if (others.length > 0) step.publish = dice.pick(others);
    }
  }

  *#together(): Generator<Step> {
    // What the first event makes of an actor is not known yet, so the others are steered less.
    const length = this.dice.integer(2, 4);
    const together = Array.from({ length }, (_, at) => [...this.#inputs(this.#next(at === 0 ? STEERED : 0.5))]).flat();
    if (together.length > 0) yield { together };
  }

  *#repeat(): Generator<Step> {
    if (this.#repeatable.length === 0) return;
    const first = this.dice.pick(this.#repeatable);
    const again = { ...first };
    this.origins.set(again, this.origins.get(first)!);
    yield again;
  }

  /** To a deadline, mostly the nearest, or else by chance. */
  async *#advance(aims = this.dice.chance(0.5), offsets = [-1, 0, 0, 1]): AsyncGenerator<Step> {
    const { dice, run } = this;
    const waits = aims ? await waitsOf(run) : [];
    const wait = waits.length === 0 ? 0 : dice.chance(0.6) ? Math.min(...waits) : dice.pick(waits);
    const aimed = wait && Math.ceil(wait + dice.pick(offsets));
    const before = run.system.calls.length;
    const left = yield* passTime(aimed || dice.duration(this.#horizonMs), run);
    for (const { tool, attempt } of run.system.calls.slice(before)) if (attempt === 1) this.lessons.timed.add(tool);
    // The timers may be a faulty tool's retries, or stand before a far deadline. A downtime gets past them at no cost.
    const isWorthIt = run.tools.faults.size > 0 || aimed > 0;
    if (left > 0 && isWorthIt && this.#faults.has('crash') && dice.chance(0.5))
      yield { crash: 'now', downtimeMs: left };
    // Chance would never get through a year of a monthly timer.
    if (wait > run.world.blindMs && dice.chance(0.3)) yield* followTimers(run);
  }

  async *#tool(): AsyncGenerator<Step> {
    const { dice, run } = this;
    const faulty = [...run.tools.faults.keys()];
    if (faulty.length > 0 && dice.chance(0.5)) {
      yield { tool: dice.pick(faulty), will: 'succeed' };
      return;
    }
    const tool = this.#likelyTool();
    yield { ...this.#fault(tool, this.#fates), ...(dice.chance(0.5) && { times: 1 }) };
    if (dice.chance(0.5)) yield* this.#provoke(tool);
  }

  #fault(tool: string, fates: readonly Fate[]): ToolStep {
    const { dice } = this;
    const { lateMs } = this.run.world;
    const will = dice.pick(fates);
    const afterMs = dice.pick([lateMs, dice.integer(1, lateMs), dice.duration(lateMs)]);
    return { tool, will, ...(will === 'land late' && { afterMs }) };
  }

  /** One call that stays under way, so that the next step can fall inside it. */
  async *#slowCall(fates: readonly Fate[]): AsyncGenerator<Step> {
    const known = this.#toolNames.filter((name) => this.lessons.canProvoke(name));
    if (known.length === 0) return;
    const tool = this.dice.pick(known);
    yield { ...this.#fault(tool, fates), times: 1 };
    yield* this.#provoke(tool);
  }

  /** A fault in a tool that the story never calls is a wasted step. */
  #likelyTool(): string {
    const { dice, run } = this;
    const called = this.#toolNames.filter((name) => run.system.calls.some(({ tool }) => tool === name));
    return dice.pick(called.length > 0 && dice.chance(0.6) ? called : this.#toolNames);
  }

  async *#provoke(tool: string): AsyncGenerator<Step> {
    const cause = this.lessons.causes.get(tool);
    const made = cause && this.#suitable([cause]);
    if (!made && this.lessons.timed.has(tool)) {
      if ((await waitsOf(this.run)).length === 0) yield* this.#inputs();
      yield* this.#advance(true, [0]);
    } else if (cause) yield* this.#inputs(made);
  }

  /** A call that fails for good, after all its retries. */
  async *#outage(tools: readonly ToolDefinition[]): AsyncGenerator<Step> {
    const { dice, run } = this;
    const called = tools.filter(({ name }) => this.lessons.canProvoke(name) || run.tools.faults.has(name));
    if (called.length === 0) return;
    const tool = dice.pick(called);
    const fault = run.tools.faults.get(tool.name);
    if (!fault || fault.times || fault.will === 'land late') {
      yield { tool: tool.name, will: dice.pick(this.#fates.filter((fate) => fate !== 'land late')) };
    }
    yield* this.#provoke(tool.name);
    yield* outlast(tool, run, dice);
    // A machine that has given up may try again later, and chance seldom leaves it alone until then.
    if (this.lessons.timed.has(tool.name) && dice.chance(0.7)) yield* this.#provoke(tool.name);
  }

  *#crash(): Generator<Step> {
    const { dice, run } = this;
    const downtime = dice.chance(0.3) ? {} : { downtimeMs: dice.duration(this.#horizonMs) };
    if (dice.chance(0.3)) {
      yield { crash: 'now', ...downtime };
      return;
    }
    yield { crash: dice.integer(1, dice.pick([4, Math.max(run.mostPoints, 8)])), ...downtime };
    if (dice.chance(0.6)) yield* this.#inputs();
  }

  async *#decision(): AsyncGenerator<Step> {
    const { dice, run } = this;
    const waiting = await run.waiting();
    if (waiting.length === 0) return;
    const call = dice.pick(waiting);
    const nth = waiting.filter(({ tool, key }) => tool === call.tool && key === call.key).indexOf(call) + 1;
    yield {
      ...(dice.chance(0.6) ? { approve: call.tool } : { reject: call.tool }),
      key: call.key,
      ...(nth > 1 && { nth }),
    };
  }
}
