import { CallboardError, quote } from '../../base/errors.js';
import { checkSettings, custom, either, integer, isRecord, oneOf, type Rule, rules } from '../../base/settings.js';

export const FATES = ['succeed', 'fail', 'hang', 'land late', 'lose its answer'] as const;

/** What a tool does with a call. */
export type Fate = (typeof FATES)[number];

/** A CloudEvent's attributes and `data` or, when it is sent to a `plain` agent, its type and fields. */
export interface StoryEvent {
  type: string;
  subject?: string | undefined;
  data?: unknown;
  [field: string]: unknown;
}

interface Input {
  /** No actor could take it, and that is meant. Without this, `playStory` takes such a step for a mistake. */
  invalid?: boolean;
}

interface EventStep extends Input {
  event: StoryEvent;
  /** Steps with the same id are repeats of one event. */
  id?: string;
  /** The event's `time` is this long before the step. Without it, the event has no `time`. */
  ageMs?: number;
}

export interface PublishStep extends EventStep {
  publish: string;
}

export interface SendStep extends EventStep {
  send: string;
  key: string;
}

export interface StartStep extends Input {
  start: string;
  key: string;
  input?: unknown;
}

export type InputStep = PublishStep | SendStep | StartStep;

/** How a tool behaves from now on. */
export interface ToolStep {
  tool: string;
  will: Fate;
  /** For `land late`: how long after it begins a call acts. By default `lateMs`. */
  afterMs?: number;
  /** For only this many calls, after which it succeeds. */
  times?: number;
}

/** Decides the oldest waiting call of a tool, or the `nth`. If none waits, the step does nothing. */
export type DecisionStep = ({ approve: string } | { reject: string }) & { key?: string; nth?: number };

/** A crash at rest, or at the crash point with this number, counted from 1, inside the next step. */
export interface CrashStep {
  crash: 'now' | number;
  downtimeMs?: number;
}

/** One thing that happens to a system. A story is an array of them. */
export type Step = InputStep | { together: InputStep[] } | { advance: number } | ToolStep | DecisionStep | CrashStep;

/** A step as it is played, with the event's `time` filled in. Each member of a `together` is played as a step. */
export type PlayedStep = Exclude<Step, { together: unknown }> & {
  /** The virtual time. */
  at: number;
  /** An earlier step had the same event, under the same id. */
  repeat?: true;
  /** The event is published on a subject that is not its own. */
  stray?: true;
};

export const isInput = (step: Step): step is InputStep => 'publish' in step || 'send' in step || 'start' in step;

export const inputsOf = (step: Step): InputStep[] => ('together' in step ? step.together : isInput(step) ? [step] : []);

const EVENT = {
  event: custom((value) => isRecord(value) && typeof value.type === 'string', 'an object with a `type`'),
  id: rules.text,
  ageMs: integer(0),
  invalid: rules.boolean,
};
const DECISION = { key: rules.string, nth: integer(1) };

const KINDS: Record<string, [known: Record<string, Rule>, required?: string[]]> = {
  publish: [{ publish: rules.text, ...EVENT }, ['event']],
  send: [{ send: rules.text, key: rules.string, ...EVENT }, ['key', 'event']],
  start: [{ start: rules.text, key: rules.string, input: rules.anything, invalid: rules.boolean }, ['key']],
  together: [{ together: rules.array }],
  advance: [{ advance: integer(0) }],
  tool: [{ tool: rules.text, will: oneOf(...FATES), afterMs: integer(0), times: integer(1) }, ['will']],
  approve: [{ approve: rules.text, ...DECISION }],
  reject: [{ reject: rules.text, ...DECISION }],
  crash: [{ crash: either(oneOf('now'), integer(1), '"now", or the number of a crash point'), downtimeMs: integer(0) }],
};

export function refuse(problem: string): never {
  throw new CallboardError('INVALID_OPTION', problem);
}

function checkStep(step: unknown, owner: string, kinds: readonly string[]): void {
  const kind = isRecord(step) ? kinds.find((name) => name in step) : undefined;
  if (!kind) refuse(`${owner} must be an object with one of ${kinds.join(', ')}, not ${quote(step)}.`);
  const [known, required = []] = KINDS[kind]!;
  checkSettings('INVALID_OPTION', owner, step, known, [kind, ...required]);
  if (kind !== 'together') return;
  for (const each of inputsOf(step as Step))
    checkStep(each, `${owner}: each of \`together\``, ['publish', 'send', 'start']);
}

export function checkStory(story: unknown): asserts story is Step[] {
  if (!Array.isArray(story)) refuse(`playStory: a story is an array of steps, not ${quote(story)}.`);
  for (const [index, step] of story.entries()) checkStep(step, `playStory: step ${index + 1}`, Object.keys(KINDS));
}
