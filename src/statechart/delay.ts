import { CallboardError, quote } from '../base/errors.js';

/**
 * Returns what a delay function gave, if that is a number or nothing. XState takes all else for no delay too, which is
 * never what was meant.
 */
export function checkDelay(given: unknown, name: unknown): unknown {
  if (typeof given === 'number' || given == null) return given;
  const advice =
    typeof given === 'function'
      ? 'a function. Call it, as in `(args) => cron(expression)(args)`'
      : `${quote(given)}. Return a number of milliseconds`;
  const delay = typeof name === 'string' ? `the delay ${quote(name)}` : 'a delay';
  throw new CallboardError('TURN_FAILED', `${delay} returned ${advice}.`);
}
