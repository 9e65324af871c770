import type { Environment } from '../actor/environment.js';
import { BEFORE_LONG_KEYS, orderOf } from '../store/key-order.js';
import type { Tables } from '../store/records.js';
import type { Table } from '../store/table.js';
import { type ApprovalListing, readApprovals } from './approval-listings.js';
import { type AuditFilter, auditMatcher, auditRange } from './audit-search.js';
import type { LetterFilter } from './letter-filter.js';
import { countLetters, listLetters } from './letter-listings.js';
import type { Meta } from './meta.js';
import { purgedKey } from './purge/purged-key.js';
import { type Slice, type SliceRequest, sliceOf, withLast } from './slice.js';
import { type Fit, summaryOf } from './stored-actors.js';

/** Which list to read. */
export type Listing =
  | { op: 'listActors'; agent: string | undefined }
  | { op: 'listDeadLetters' | 'countDeadLetters'; filter?: LetterFilter }
  | ApprovalListing
  | { op: 'listAudit'; newest: boolean; filter: AuditFilter };

/** What a listing needs of a partition, whether that runs or is only stored. */
export interface ListSource {
  records: Tables;
  time: number;
  meta: Meta;
  fit: Fit;
  /** Absent if no system runs. */
  agents?: Environment['agents'];
}

export function readSlice({ records, time, meta, fit, agents }: ListSource, request: Listing & SliceRequest): Slice {
  const { after } = request;
  switch (request.op) {
    case 'listActors': {
      const prefix = request.agent === undefined ? '' : `${request.agent}/`;
      return sliceOf(actorsFrom(records.table('actors'), request.agent, after), request, (text, id) =>
        id.startsWith(prefix) ? summaryOf(records, id, text, fit) : undefined,
      );
    }
    case 'listDeadLetters':
      return listLetters(records, request, agents);
    case 'countDeadLetters':
      return countLetters(records, request, agents);
    case 'listApprovals':
    case 'countApprovals':
    case 'findApproval':
      return readApprovals(records.table('calls'), request, time);
    case 'listAudit': {
      const { filter, newest } = request;
      const table = records.table('audit');
      const slice = sliceOf(auditRange(table, request, meta), request, orPurged(filter));
      return newest ? slice : withLast(table, request, slice);
    }
  }
}

/** A search by key also finds who purged that key. */
function orPurged(filter: AuditFilter): ReturnType<typeof auditMatcher> {
  const matcher = auditMatcher(filter);
  const purged = filter.key === undefined ? undefined : auditMatcher({ ...filter, key: purgedKey(filter.key) });
  return purged ? (text) => matcher(text) ?? purged(text) : matcher;
}

/** The records that may be this agent's: its range of keys, and then all long keys, which are stored apart. */
function* actorsFrom(table: Table, agent: string | undefined, after: string): Generator<[id: string, text: string]> {
  if (agent === undefined || orderOf(after) > BEFORE_LONG_KEYS) return yield* table.ordered(after);
  // Start just before the agent's actor with the empty key: no agent's name has a "~", and "." sorts right before "/".
  for (const record of table.ordered(after || `${agent}.~`)) {
    if (!orderOf(record[0]).startsWith(`${agent}/`)) break;
    yield record;
  }
  yield* table.ordered(BEFORE_LONG_KEYS);
}
