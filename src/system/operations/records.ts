import * as z from 'zod/mini';
import { noApproval } from '../../actor/call-steps.js';
import { rule, rules } from '../../base/settings.js';
import { noDeadLetter } from '../../partition/commands.js';
import type { StoredDeadLetter } from '../../partition/dead-letters.js';
import { ACTING, msOf, PAGE, READS_STORE, RECORD, TIME } from './arguments.js';
import { type Readable, readPage } from './listings.js';
import type { OperationName, Table } from './operation.js';
import { onRecord, partitionFor } from './routing.js';

/** The operations on what operators look after: dead letters, approvals and the audit trail. */
export const RECORD_OPERATIONS: Table<Extract<OperationName, `${'deadLetters' | 'approvals' | 'audit'}.${string}`>> = {
  'deadLetters.list': {
    options: PAGE,
    ...READS_STORE,
    right: ['view', 'operate'],
    http: 'GET /api/dead-letters',
    async run(from: Readable, page) {
      const letters = await readPage<StoredDeadLetter>(from, { op: 'listDeadLetters' }, page);
      return letters.map(({ stage, member, kept, replyTo, secrets, ...letter }) => letter);
    },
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
    options: PAGE,
    ...READS_STORE,
    // Whoever may approve calls must be able to list them.
    right: ['view', 'approve'],
    http: 'GET /api/approvals',
    run: (from: Readable, page) => readPage(from, { op: 'listApprovals' }, page),
  },
  'approvals.decide': {
    params: RECORD,
    options: {
      approve: rules.boolean,
      by: rule(z.string().check(z.regex(/\S/), z.maxLength(512)), 'who decides, in at most 512 characters'),
      reason: rule(z.string().check(z.maxLength(2048)), 'at most 2,048 characters'),
    },
    required: ['approve', 'by'],
    effect: 'consumes',
    right: 'approve',
    http: 'POST /api/approvals/:id',
    run: (backend, id, decision) => onRecord(backend, { op: 'decideApproval', id, decision }, noApproval),
  },
  'audit.list': {
    options: {
      ...PAGE,
      agent: rules.text,
      key: rules.string,
      tool: rules.text,
      callId: rules.text,
      about: rules.text,
      since: TIME,
      until: TIME,
      newest: rules.boolean,
    },
    ...READS_STORE,
    http: 'GET /api/audit',
    run(from: Readable, { agent, key, tool, callId, about, since, until, newest = false, ...page } = {}) {
      const filter = { agent, key, tool, callId, about, since: msOf(since), until: msOf(until) };
      const among = key === undefined ? undefined : [partitionFor(from, key)];
      return readPage(from, { op: 'listAudit', newest, filter }, page, among);
    },
  },
};
