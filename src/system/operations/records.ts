import * as z from 'zod/mini';
import { arrayOf, custom, either, oneOf, rule, rules } from '../../base/settings.js';
import { AUDIT_KINDS } from '../../partition/audit-rows.js';
import { noDeadLetter } from '../../partition/letter-acts.js';
import { countApprovals, decide, listApprovals, outcomeOf } from './approvals.js';
import { ACTING, msOf, PAGE, READS_STORE, RECORD, SEARCH, TIME } from './arguments.js';
import { actOnAll, countDeadLetters, listDeadLetters } from './dead-letters.js';
import { type Readable, readPage } from './listings.js';
import type { OperationName, Table } from './operation.js';
import { onRecord, partitionFor } from './routing.js';

const NAME = rule(z.nullable(z.string()), 'a string, or null for those that have none');
export const LETTER_FILTER = { agent: NAME, key: rules.string, code: rules.text, type: NAME, since: TIME, until: TIME };
const BULK = { ...LETTER_FILTER, ...ACTING, all: rules.boolean };
// Whoever may act on records must be able to read them.
const READS_LETTERS = { ...READS_STORE, right: ['view', 'operate'] } as const;
const READS_APPROVALS = { ...READS_STORE, right: ['view', 'approve'] } as const;

const listOf = (value: unknown): string[] | undefined => (value === undefined ? undefined : [value as string].flat());
const kindsOf = (value: unknown) => listOf(typeof value === 'string' ? value.split(/\s*,\s*/) : value);
const KINDS = custom(
  (value) => kindsOf(value)!.length > 0 && kindsOf(value)!.every((kind) => AUDIT_KINDS.some((known) => known === kind)),
  `one or more of ${AUDIT_KINDS.join(', ')}, as an array or with commas`,
);

/** The operations on what operators look after: dead letters, approvals and the audit trail. */
export const RECORD_OPERATIONS: Table<Extract<OperationName, `${'deadLetters' | 'approvals' | 'audit'}.${string}`>> = {
  'deadLetters.list': {
    options: { ...PAGE, ...LETTER_FILTER },
    ...READS_LETTERS,
    http: 'GET /api/dead-letters',
    run: listDeadLetters,
  },
  'deadLetters.count': {
    options: { ...SEARCH, ...LETTER_FILTER },
    ...READS_LETTERS,
    http: 'GET /api/dead-letters/count',
    run: countDeadLetters,
  },
  'deadLetters.replayAll': {
    options: { ...BULK, force: rules.boolean },
    effect: 'changes',
    waits: true,
    right: 'operate',
    http: 'POST /api/dead-letters/replay-all',
    run: (backend, options) => actOnAll(backend, 'replayAll', options),
  },
  'deadLetters.discardAll': {
    options: BULK,
    effect: 'changes',
    waits: true,
    right: 'operate',
    http: 'POST /api/dead-letters/discard-all',
    run: (backend, options) => actOnAll(backend, 'discardAll', options),
  },
  'deadLetters.replay': {
    params: RECORD,
    options: { force: rules.boolean, ...ACTING },
    effect: 'consumes',
    right: 'operate',
    http: 'POST /api/dead-letters/:id/replay',
    run: (backend, id, { force, caller } = {}) =>
      onRecord(backend, { op: 'replayDeadLetter', id, force, caller }, noDeadLetter),
  },
  'deadLetters.discard': {
    params: RECORD,
    options: ACTING,
    effect: 'consumes',
    right: 'operate',
    http: 'POST /api/dead-letters/:id/discard',
    run: (backend, id, { caller } = {}) => onRecord(backend, { op: 'discardDeadLetter', id, caller }, noDeadLetter),
  },
  'approvals.list': {
    options: { ...PAGE, order: oneOf('oldest', 'newest', 'expiry') },
    ...READS_APPROVALS,
    http: 'GET /api/approvals',
    run: listApprovals,
  },
  // Its route comes before those that would take "count" for an id.
  'approvals.count': { options: SEARCH, ...READS_APPROVALS, http: 'GET /api/approvals/count', run: countApprovals },
  'approvals.outcome': {
    params: RECORD,
    options: SEARCH,
    ...READS_APPROVALS,
    http: 'GET /api/approvals/:id',
    run: outcomeOf,
  },
  'approvals.decide': {
    params: RECORD,
    options: {
      approve: rules.boolean,
      by: rule(z.string().check(z.regex(/\S/), z.maxLength(1024)), 'who decides, in at most 1,024 characters'),
      approver: oneOf('caller'),
      reason: rule(z.string().check(z.maxLength(2048)), 'at most 2,048 characters'),
    },
    required: ['approve', 'by'],
    effect: 'consumes',
    right: 'approve',
    http: 'POST /api/approvals/:id',
    run: decide,
  },
  'audit.list': {
    options: {
      ...PAGE,
      agent: rules.text,
      key: rules.string,
      tool: rules.text,
      callId: rules.text,
      about: rules.text,
      person: rules.text,
      kind: KINDS,
      outcome: either(rules.text, arrayOf(rules.text, 'an array of them', 1)),
      since: TIME,
      until: TIME,
      newest: rules.boolean,
    },
    ...READS_STORE,
    http: 'GET /api/audit',
    run(
      from: Readable,
      { agent, key, tool, callId, about, person, kind, outcome, since, until, newest = false, ...page } = {},
    ) {
      const [kinds, outcomes] = [kindsOf(kind), listOf(outcome)];
      const filter = {
        agent,
        key,
        tool,
        callId,
        about,
        person,
        kinds,
        outcomes,
        since: msOf(since),
        until: msOf(until),
      };
      const among = key === undefined ? undefined : [partitionFor(from, key)];
      return readPage(from, { op: 'listAudit', newest, filter }, page, among);
    },
  },
};
