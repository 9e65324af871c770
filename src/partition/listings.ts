import { type ApprovalListing, readApprovals } from './approval-listings.js';
import { type AuditFilter, auditMatcher, auditRange } from './audit-search.js';
import { type ActorFilter, type ActorSource, findActors } from './find-actors.js';
import type { LetterFilter } from './letter-filter.js';
import { countLetters, listLetters } from './letter-listings.js';
import { purgedKey } from './purge/purged-key.js';
import { type Slice, type SliceRequest, sliceOf, withLast } from './slice.js';
import { type Fit, summaryOf } from './stored-actors.js';

/** Which list to read. */
export type Listing =
  | { op: 'listActors'; filter: ActorFilter }
  | { op: 'listDeadLetters' | 'countDeadLetters'; filter?: LetterFilter }
  | ApprovalListing
  | { op: 'listAudit'; newest: boolean; filter: AuditFilter };

/** What a listing needs of a partition, whether that runs or is only stored. */
export interface ListSource extends ActorSource {
  fit: Fit;
}

export function readSlice(source: ListSource, request: Listing & SliceRequest): Slice {
  const { records, time, meta, fit, agents } = source;
  const { after } = request;
  switch (request.op) {
    case 'listActors':
      return sliceOf(matchingIds(source, request.filter, after), request, (id) =>
        id === '' ? undefined : summaryOf(records, id, records.table('actors').get(id)!, fit),
      );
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

/** Each actor that the search comes to, with its id if it matches. */
function* matchingIds(source: ActorSource, filter: ActorFilter, after: string): Generator<[name: string, id: string]> {
  for (const { name, id, matches } of findActors(source, filter, after)) yield [name, matches ? id : ''];
}
