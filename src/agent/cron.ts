import type { Cron } from 'croner';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';
import type { MachineLogic } from '../statechart/logic.js';
import { turnSlot } from './turn-scope.js';

/** A delay, as XState calls it. */
export type CronDelay = (args?: { self?: object; event?: { type: string } }) => number;

const CRON = Symbol.for('callboard.cron');
/** `setTimeout` takes a longer delay for one of a millisecond. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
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
  const fields = expression.trim().split(/\s+/).length;
  // Croner also takes a date, or a year as a seventh field. Either would have a last match.
  if (expression.includes(':') || (fields !== 5 && fields !== 6 && !expression.startsWith('@')))
    refuse('it must have five fields, or six with the second first');
  const byZone = new Map<string | undefined, Cron>();
  const next = (after: number, timezone: string | undefined): number => {
    if (!byZone.has(timezone)) {
      const { Cron } = loadDependency<typeof import('croner')>('croner');
      // With this rule "0 2,14 * * *" too runs once for each of its times on the days that the clocks change.
      byZone.set(timezone, new Cron(expression, { fixedTimeRule: 'no-wildcard', ...(timezone && { timezone }) }));
    }
    return byZone.get(timezone)!.nextRun(new Date(after))?.getTime() ?? Infinity;
  };
  let first = Infinity;
  try {
    first = next(0, undefined);
  } catch (error) {
    refuse(messageOf(error).replace(/^Cron\w*: |\.$/g, ''));
  }
  if (first === Infinity) refuse('no date matches it');
  return next;
}
