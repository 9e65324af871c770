import type { Cron, CronOptions } from 'croner';
import { MAX_TIMEOUT_MS } from '../base/clock.js';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';
import { localTimeIn } from '../base/local-time.js';
import type { MachineLogic } from '../statechart/logic.js';
import { turnSlot } from './turn-scope.js';

/** A delay, as XState calls it. */
export type CronDelay = (args?: { self?: object; event?: { type: string } }) => number;

const CRON = Symbol.for('callboard.cron');
const MINUTE_MS = 60_000;
/** By how much `setTimeout` may be ahead of `Date.now()`. */
const EARLY_MS = 2;

/**
 * A delay, for `delays`: until the next match in the system's time zone. Enter the state again to wait for the next.
 *
 * @example
 * setup({ delays: { nightly: cron('0 2 * * *') } }).createMachine({
 *   initial: 'waiting',
 *   states: { waiting: { after: { nightly: 'working' } }, working: { invoke: { src: tidy, onDone: 'waiting' } } },
 * });
 */
export function cron(expression: string): CronDelay {
  const next = matcherOf(expression);
  const awaited = new WeakMap<object, number>();
  const delay: CronDelay = ({ self = {}, event } = {}) => {
    const turn = turnSlot().current;
    if (turn) return next(turn.cronFrom(), turn.timeZone()) - turn.now();
    // The machine runs under `createActor`, where a timer that fires early must not be set for the same match again.
    const now = Date.now();
    const last = awaited.get(self) ?? 0;
    const firedEarly = last > now && last <= now + EARLY_MS && event?.type.startsWith('xstate.');
    awaited.set(self, next(firedEarly ? last : now, undefined));
    return Math.min(awaited.get(self)! - now, MAX_TIMEOUT_MS);
  };
  return Object.assign(delay, { [CRON]: expression });
}

/** The expression of a delay that `cron` made. */
export const expressionOf = (delay: unknown): string | undefined => (delay as { [CRON]?: string } | undefined)?.[CRON];

/** A machine's `after` timers whose delay is a `cron`: the expressions, by timer id. */
export function cronsOf({ namedAfters, delays }: MachineLogic): Map<string, string> {
  const all = namedAfters.map(([id, name]) => [id, expressionOf(delays[name])] as const);
  return new Map(all.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** A function that gives the first match after a time. Throws if the expression is bad, or never matches. */
function matcherOf(expression: string): (after: number, timeZone: string | undefined) => number {
  const refuse = (problem: string): never => {
    const form = 'Write minute, hour, day of month, month and day of week, as in "0 2 * * *".';
    throw new CallboardError('INVALID_AGENT', `cron(${quote(expression)}): ${problem}. ${form}`);
  };
  if (typeof expression !== 'string') refuse('the expression must be a string');
  const fields = expression.trim().split(/\s+/);
  // Croner also takes a date, or a year as a seventh field. Either would have a last match.
  if (expression.includes(':') || (fields.length !== 5 && fields.length !== 6 && !expression.startsWith('@')))
    refuse('it must have five fields, or six with the second first');
  const atSetTimes = fields.length > 3 && !/[*/@]/.test(fields.slice(0, -3).join());
  const byZone = new Map<string | undefined, { job: Cron; offsetAt(ms: number): number }>();
  const jobIn = (zone: CronOptions): Cron => {
    const { Cron } = loadDependency<typeof import('croner')>('croner');
    // With this rule "0 2,14 * * *" too runs once for each of its times on the days that the clocks change.
    return new Cron(expression, { fixedTimeRule: 'no-wildcard', ...zone });
  };
  const next = (after: number, timezone: string | undefined): number => {
    if (!byZone.has(timezone))
      byZone.set(timezone, { job: jobIn(timezone ? { timezone } : {}), offsetAt: offsetsIn(timezone) });
    const { job, offsetAt } = byZone.get(timezone)!;
    const found = job.nextRun(new Date(after))?.getTime() ?? Infinity;
    if (!atSetTimes || found === Infinity) return found;
    // Croner leaves out a run whose time the clocks skip if they land on the next day, as they do in Greenland.
    const offset = offsetAt(after);
    const skippedMs = offsetAt(found) - offset;
    if (skippedMs <= 0) return found;
    const unmoved = jobIn({ utcOffset: offset / MINUTE_MS })
      .nextRun(new Date(after))!
      .getTime();
    if (offsetAt(unmoved) === offset || offsetAt(unmoved - skippedMs) !== offset) return found;
    let landing = unmoved - (unmoved % MINUTE_MS);
    while (offsetAt(landing - MINUTE_MS) !== offset) landing -= MINUTE_MS;
    return landing;
  };
  let first: Date | null = null;
  try {
    first = jobIn({}).nextRun(new Date(0));
  } catch (error) {
    refuse(messageOf(error).replace(/^Cron\w*: |\.$/g, ''));
  }
  if (first === null) refuse('no date matches it');
  return next;
}

/** By how much a zone's clocks are ahead of UTC at a time. */
function offsetsIn(timeZone: string | undefined): (ms: number) => number {
  const clock = localTimeIn(timeZone);
  return (ms) => {
    const { date, hour, minute } = clock.at(ms);
    return Date.parse(date) + (hour * 60 + minute - Math.floor(ms / MINUTE_MS)) * MINUTE_MS;
  };
}
