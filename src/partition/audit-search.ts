import type { AuditRecord } from '../actor/audit-record.js';
import { sortable } from '../store/lines.js';
import type { Table } from '../store/table.js';
import { decodeValue } from '../value/decode-value.js';
import { encodeValue } from '../value/encode-value.js';

export interface AuditFilter {
  agent?: string | undefined;
  key?: string | undefined;
  tool?: string | undefined;
  callId?: string | undefined;
  /** Text that is in the record's key, or anywhere in its input. */
  about?: string | undefined;
  /** In milliseconds since the epoch. */
  since?: number | undefined;
  until?: number | undefined;
}

/** Sorts before the id of every record from this time on. */
export const idAt = (ms: number): string => sortable(Math.max(Math.floor(ms), 0) * 1000);

/** The stored texts of one partition's records: the oldest after `after`, or the newest before it. */
export function searchAudit(
  table: Table,
  filter: AuditFilter,
  after: string,
  limit: number,
  newest: boolean,
  repartitionedAt = 0,
): string[] {
  // A call's id begins with its time and its partition, as the ids of its records do, unless an import has moved it since.
  const [calledAt = '', maker] = filter.callId?.split('-') ?? [];
  const partition = calledAt > sortable(repartitionedAt) && maker;
  const least = [calledAt, filter.since === undefined ? '' : idAt(filter.since)].sort()[1]!;
  const most = filter.until === undefined ? '~' : idAt(filter.until);
  const records = newest
    ? table.ordered(after && after < most ? after : most, true)
    : table.ordered(after > least ? after : least);
  // Most records are ruled out by their text, without decoding.
  const needles = [filter.agent, filter.key, filter.tool, filter.callId, filter.about].flatMap((text) =>
    text ? asStored(text) : [],
  );
  const texts: string[] = [];
  for (const [id, text] of records) {
    if (id < least || id > most || texts.length >= limit || (partition && !id.endsWith(`-${partition}`))) break;
    if (needles.every((needle) => text.includes(needle)) && matches(decodeValue<AuditRecord>(text), filter)) {
      texts.push(text);
    }
  }
  return texts;
}

const asStored = (text: string): string => JSON.stringify(text).slice(1, -1);

function matches(record: AuditRecord, filter: AuditFilter): boolean {
  const fields = ['agent', 'key', 'tool', 'callId'] as const;
  if (fields.some((field) => filter[field] !== undefined && filter[field] !== record[field])) return false;
  const { about } = filter;
  return (
    about === undefined || record.key.includes(about) || encodeValue(record.input, 'input').includes(asStored(about))
  );
}
