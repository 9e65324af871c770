import { approvalOf, decodeCall } from '../actor/call-record.js';
import { encodeValue } from '../event/encode-value.js';
import type { Table } from '../store/table.js';
import { type AuditFilter, auditMatcher, auditRange } from './audit-search.js';
import { shownLetter } from './dead-letters.js';
import { type ActorFilter, type ActorSource, findActors } from './find-actors.js';
import { type Slice, type SliceRequest, sliceOf } from './slice.js';
import { type Fit, summaryOf } from './stored-actors.js';

/** Which list to read. */
export type Listing =
  | { op: 'listActors'; filter: ActorFilter }
  | { op: 'listDeadLetters' }
  | { op: 'listApprovals' }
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
    case 'listDeadLetters': {
      const table = records.table('deadLetters');
      const slice = sliceOf(table.ordered(after), request, (text) => shownLetter(text, agents));
      return withLast(table, request, slice);
    }
    case 'listApprovals':
      return sliceOf(records.table('calls').ordered(after), request, (text) => approvalIn(text, time));
    case 'listAudit': {
      const { filter, newest } = request;
      const table = records.table('audit');
      const slice = sliceOf(auditRange(table, request, meta), request, auditMatcher(filter));
      return newest ? slice : withLast(table, request, slice);
    }
  }
}

function withLast(table: Table, { continued }: SliceRequest, slice: Slice): Slice {
  if (continued || !slice.rest) return slice;
  const [last] = table.ordered('~', true);
  return { ...slice, last: last![0] };
}

function approvalIn(text: string, time: number): string | undefined {
  const call = text.includes('"awaiting"') ? decodeCall(text) : undefined;
  const waits = call?.phase === 'awaiting' && call.approval!.expiresAt > time;
  return waits ? encodeValue(approvalOf(call), 'approval') : undefined;
}

/** Each actor that the search comes to, with its id if it matches. */
function* matchingIds(source: ActorSource, filter: ActorFilter, after: string): Generator<[name: string, id: string]> {
  for (const { name, id, matches } of findActors(source, filter, after)) yield [name, matches ? id : ''];
}
