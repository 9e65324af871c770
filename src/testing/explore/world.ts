import type { Agent } from '../../agent/define-agent.js';
import { quote } from '../../base/errors.js';
import { arrayOf, checkSettings, custom, integer, isRecord, oneOf, rules, withDefaults } from '../../base/settings.js';
import type { AnyAgents } from '../../system/operations/system.js';
import { isTable, loadAgents, type ResolvedTestOptions, resolveTestOptions, TEST_RULES } from '../options.js';
import type { ModuleOf, TestSystem, TestSystemOptions, ToolCall } from '../test-system.js';
import { type Fate, type PlayedStep, refuse } from './story.js';

const FAULTS = ['fail', 'hang', 'land late', 'lose its answer', 'crash', 'old event', 'repeat', 'stray'] as const;

/** A kind of trouble that the explorer can make. */
export type Fault = (typeof FAULTS)[number];

/** As much of a fast-check arbitrary as is used, so that one from your own copy of fast-check fits. */
export interface Arbitrary {
  generate(random: never, bias: undefined): { value: unknown };
  canShrinkWithoutContext(value: unknown): boolean;
  shrink(value: never, context: undefined): Iterable<{ value: unknown }>;
}

/** Values to choose from, simplest first, or a fast-check arbitrary. */
export type Choices<Value = unknown> = readonly Value[] | Arbitrary;

/** How the events of one type are made. */
export interface EventRecipe {
  /** How often, against the other types. By default 1. */
  weight?: number | undefined;
  /** In place of `keys`. */
  subject?: Choices<string | undefined> | undefined;
  /** Laid over the world's `values`. If the type has no schema, these are its fields. */
  values?: Record<string, Choices> | undefined;
  /** The whole of `data`, or all of a plain event's fields. It is used even if the schema refuses it. */
  data?: Choices | undefined;
}

/** One attempt at a call, and what became of it. */
export interface ExploredCall extends ToolCall {
  /** What the story had the tool do. */
  fate: Fate;
  /** When the tool or its stub really ran, if it has. */
  actedAt?: number;
  /** How the attempt ended for its caller. A late call acts even after that. */
  outcome: 'pending' | 'succeeded' | 'failed' | 'timed out' | 'cancelled' | 'crashed';
}

/** The test system that an invariant reads. */
export interface ExploredSystem<Module = AnyAgents> extends TestSystem<Module> {
  readonly calls: ExploredCall[];
}

/** What has happened in a run so far. */
export interface Past {
  story: readonly PlayedStep[];
  /** The last step of `story`. At a timer, it is the advance that is under way. */
  step: PlayedStep;
  /** The times between which the system was down. */
  outages: readonly { from: number; to: number }[];
}

/** Fails by throwing, or by returning an `Error` or a falsy value other than `undefined`. It may be `async`, and must only read. */
export type Invariant<Module = AnyAgents> = { check(system: ExploredSystem<Module>, past: Past): unknown }['check'];

/** A world that names no type for its agents takes an array of them too. */
type Given<Agents> = Agents | (AnyAgents extends Agents ? readonly Agent[] : never);

/** The options of `createTestSystem`, what may happen to that system, and what must hold in it. */
export interface World<Agents = AnyAgents> extends TestSystemOptions<Given<Agents>> {
  /** The keys for `send` and `start`, and the `subject` of published events. By default `a`, `b`, `c`, and new ones as those finish. */
  keys?: readonly string[] | undefined;
  /** The values of fields by name, at whatever depth, in place of the schema's own. */
  values?: Record<string, Choices> | undefined;
  /** Only these types, each with its weight or recipe. By default every type that an agent takes. */
  events?: Record<string, number | EventRecipe> | undefined;
  /** The input for `start`, by agent, in place of what its schema gives. */
  inputs?: Record<string, Choices> | undefined;
  /** Only these kinds of trouble. By default all. */
  // Other text is refused when the world is opened: in a function of its own, TypeScript takes the list for `string[]`.
  faults?: readonly (Fault | (string & {}))[] | undefined;
  /** Tools that never meet a fault. */
  reliableTools?: readonly string[] | undefined;
  /** Checked after each step, and after each timer that leads to a turn or a call. */
  invariants?: Record<string, Invariant<ModuleOf<Agents>>> | undefined;
  /** Checked at the end of a run, when the faults have ended and `settleMs` has passed. */
  eventually?: Record<string, Invariant<ModuleOf<Agents>>> | undefined;
  /** Drops the built-in invariant that no turn throws. */
  actorsMayFail?: boolean | undefined;
  /** By default an hour. */
  settleMs?: number | undefined;
  /** The latest that a late call acts after it began. By default 3 minutes. */
  lateMs?: number | undefined;
  /** The longest advance, downtime or age of an event. By default a timer is reached however far off it is. */
  maxAdvanceMs?: number | undefined;
  /** Called just before each step is played, so that a model can follow. */
  onStep?: ((step: PlayedStep) => unknown) | undefined;
}

/** Called afresh for each run, so that fakes start clean. `now` is that run's virtual time. */
export type WorldMaker<Agents = AnyAgents> = (run: { now(): number }) => World<Agents> | Promise<World<Agents>>;

export const isList = (choices: Choices): choices is readonly unknown[] => Array.isArray(choices);

const isChoices = (value: unknown): boolean =>
  Array.isArray(value) ? value.length > 0 : isRecord(value) && typeof value.generate === 'function';

const CHOICES = custom(isChoices, 'an array that is not empty, or a fast-check arbitrary');
const TABLE = custom(isTable, 'a plain object, as in { name: value }');
const WEIGHT = custom((value) => Number.isFinite(value) && (value as number) >= 0, 'a weight of at least 0');

const RULES = {
  keys: arrayOf(rules.text, 'an array of at least one key', 1),
  values: TABLE,
  events: TABLE,
  inputs: TABLE,
  faults: arrayOf(oneOf(...FAULTS)),
  reliableTools: arrayOf(rules.text),
  invariants: TABLE,
  eventually: TABLE,
  actorsMayFail: rules.boolean,
  settleMs: integer(0),
  lateMs: integer(1),
  maxAdvanceMs: integer(1),
  onStep: rules.function,
};

const DEFAULTS = {
  keys: ['a', 'b', 'c'] as readonly string[],
  values: {} as Record<string, Choices>,
  events: undefined as World['events'],
  inputs: {} as Record<string, Choices>,
  faults: FAULTS as readonly Fault[],
  reliableTools: [] as readonly string[],
  invariants: {} as Record<string, Invariant>,
  eventually: {} as Record<string, Invariant>,
  actorsMayFail: false,
  settleMs: 3_600_000,
  lateMs: 180_000,
  maxAdvanceMs: Infinity,
  onStep: undefined as World['onStep'],
};

const BLIND_MS = 6 * 3_600_000;

/** A world that has been checked, with every default filled in. */
export type OpenWorld = typeof DEFAULTS & {
  options: ResolvedTestOptions;
  agents: Agent[];
  renewsKeys: boolean;
  /** The longest advance, downtime or age that is aimed at no deadline. */
  blindMs: number;
};

function checkEach(owner: string, given: object | undefined, rule: typeof CHOICES): void {
  const names = Object.keys(given ?? {});
  const known = Object.fromEntries(names.map((name) => [name, rule]));
  checkSettings('INVALID_OPTION', `the world: ${owner}`, given ?? {}, known, names);
}

export async function openWorld(given: World<unknown>): Promise<OpenWorld> {
  checkSettings('INVALID_OPTION', 'the world', given, { ...TEST_RULES, ...RULES }, ['agents']);
  for (const name of ['values', 'inputs'] as const) checkEach(name, given[name], CHOICES);
  for (const name of ['invariants', 'eventually'] as const) checkEach(name, given[name], rules.function);
  for (const [type, recipe] of Object.entries(given.events ?? {})) {
    const known = { weight: WEIGHT, subject: CHOICES, values: TABLE, data: CHOICES };
    const whole = isTable(recipe) ? (recipe as EventRecipe) : { weight: recipe as number };
    checkSettings('INVALID_OPTION', `the world: events: ${quote(type)}`, whole, known);
    checkEach(`events: ${quote(type)}: values`, whole.values, CHOICES);
  }
  const options = Object.fromEntries(Object.entries(given).filter(([name]) => !Object.hasOwn(RULES, name)));
  return {
    ...withDefaults(DEFAULTS, given as Partial<typeof DEFAULTS>),
    blindMs: given.maxAdvanceMs ?? BLIND_MS,
    renewsKeys: given.keys === undefined,
    options: resolveTestOptions(options as World<unknown>),
    agents: await loadAgents(given.agents),
  };
}

export function checkNames(what: string, given: readonly string[], kind: string, known: readonly string[]): void {
  const unknown = given.find((name) => !known.includes(name));
  if (unknown !== undefined)
    refuse(`${what} names ${quote(unknown)}, but the ${kind} are ${known.join(', ') || 'none'}.`);
}
