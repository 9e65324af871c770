import * as z from 'zod/mini';
import { STATE_RULE } from '../../agent/state-filter.js';
import { custom, either, exactly, integer, rule, rules } from '../../base/settings.js';
import { partitionOfId } from '../../partition/meta.js';
import { PERSON_RULE } from '../node/sender.js';

// The rules and traits that several operations share.

export const msOf = (time: Date | string | undefined): number | undefined =>
  time === undefined ? undefined : new Date(time).getTime();

export const ACTOR = { agent: rules.text, key: rules.anything };
export const RECORD = { id: rules.text };
export const SENDING = { id: rules.text, caller: PERSON_RULE, signal: rules.object };
/** Who does an operator's act, for the audit trail. */
export const ACTING = { caller: PERSON_RULE };
export const WAITING = { timeoutMs: rule(z.number().check(z.gt(0)), 'a positive number'), signal: rules.object };
export const SEARCH = { stale: rules.boolean, signal: rules.object };
export const PAGE = {
  limit: either(integer(1), exactly(Infinity), 'a whole number, at least 1'),
  after: custom((id) => partitionOfId(String(id)) >= 0, 'the `id` of the last item of the page before'),
  ...SEARCH,
};
export const SENDS = { effect: 'changes', waits: true, right: 'publish' } as const;
export const READS_STORE = { effect: 'reads', stored: true, right: 'view' } as const;
// `Date` makes a time of nearly anything, such as `null` or "7", and a filter with it would match far more than was meant.
const isTime = (value: unknown): boolean =>
  (value instanceof Date || (typeof value === 'string' && /^\d{4}-\d\d-\d\d/.test(value))) &&
  !Number.isNaN(msOf(value));
export const TIME = custom(isTime, 'a Date, or a time in RFC 3339');

export const STATE = STATE_RULE;
