import type { AuditRecord } from '../actor/audit-record.js';
import { foldCase } from '../base/fold-case.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { sortable } from '../store/lines.js';
import type { Table } from '../store/table.js';
import { recordsIn } from './audit-rows.js';

export interface AuditFilter {
  agent?: string | undefined;
  key?: string | undefined;
  tool?: string | undefined;
  callId?: string | undefined;
  /** Text that is in the record's key, or anywhere in its input, in whatever letter case. */
  about?: string | undefined;
  /** The name of its approver or its caller, in whatever letter case. An `approval` is only its approver's. */
  person?: string | undefined;
  kinds?: readonly string[] | undefined;
  outcomes?: readonly string[] | undefined;
  /** In milliseconds since the epoch. */
  since?: number | undefined;
  until?: number | undefined;
}

/** Sorts before the id of every record from this time on. */
export const idAt = (ms: number): string => sortable(Math.max(Math.floor(ms), 0) * 1000);

export const timeOfId = (id: string): number => Math.floor(Number.parseInt(id, 36) / 1000);

/**
 * The records whose ids are in the filter's range, from `after` on: oldest first, or with `newest` backwards. The time
 * in an id is never before its record's time, and at most `auditLeadMs` after it.
 */
export function* auditRange(
  table: Table,
  { filter, after, newest }: { filter: AuditFilter; after: string; newest: boolean },
  { auditLeadMs = 0, repartitionedAt = 0 }: { auditLeadMs?: number; repartitionedAt?: number },
): Generator<[id: string, text: string]> {
  // A call's id starts with its time and partition, as audit ids do. That bounds the search, unless an import has
  // repartitioned the store since.
  const [calledAt = '', maker] = filter.callId?.split('-') ?? [];
  const partition = calledAt > sortable(repartitionedAt) && maker;
  const least = [calledAt, filter.since === undefined ? '' : idAt(filter.since)].sort()[1]!;
  const most = filter.until === undefined ? '~' : idAt(filter.until + auditLeadMs);
  const records = newest
    ? recordsBefore(table, after && after < most ? after : most)
    : recordsAfter(table, after > least ? after : least);
  for (const record of records) {
    const [id] = record;
    if (id < least || id > most || (partition && !id.endsWith(`-${partition}`))) return;
    yield record;
  }
}

/** The block that has the record with this id, or else the first that has later ones. */
export function blockWith(table: Table, id: string): [key: string, block: string] | undefined {
  const block = table.get(id);
  const [found] = block === undefined ? table.ordered(id) : [[id, block] as [string, string]];
  return found;
}

function* recordsAfter(table: Table, from: string): Generator<[id: string, text: string]> {
  for (const [, block] of table.ordered(from)) yield* recordsIn(block).filter(([id]) => id > from);
}

function* recordsBefore(table: Table, from: string): Generator<[id: string, text: string]> {
  const earlier = (block: string) =>
    recordsIn(block)
      .filter(([id]) => id < from)
      .reverse();
  const first = blockWith(table, from);
  if (first) yield* earlier(first[1]);
  for (const [, block] of table.ordered(from, true)) yield* earlier(block);
}

/** Makes a function that returns a record's text if it matches. Most records are ruled out without decoding. */
export function auditMatcher(filter: AuditFilter): (text: string) => string | undefined {
  const { agent, key, tool, callId, kinds, outcomes } = filter;
  // A record must have one needle of each list.
  const exact = [[agent], [key], [tool], [callId], kinds ?? [], outcomes ?? []]
    .map((texts) => texts.flatMap((text) => (text === undefined ? [] : JSON.stringify(text))))
    .filter((needles) => needles.length > 0);
  const folded = [filter.about, filter.person].flatMap((text) => (text ? foldCase(asStored(text)) : []));
  return (text) =>
    exact.every((needles) => needles.some((needle) => text.includes(needle))) &&
    folded.every((needle) => foldCase(text).includes(needle)) &&
    matches(decodeValue<AuditRecord>(text), filter)
      ? text
      : undefined;
}

const asStored = (text: string): string => JSON.stringify(text).slice(1, -1);

const has = (text: string, part: string): boolean => foldCase(text).includes(foldCase(part));

function matches(record: AuditRecord, filter: AuditFilter): boolean {
  const fields = ['agent', 'key', 'tool', 'callId'] as const;
  if (fields.some((field) => filter[field] !== undefined && filter[field] !== record[field])) return false;
  const { about, person, kinds, outcomes, since = -Infinity, until = Infinity } = filter;
  const { kind, outcome, key, input, approver, caller } = record;
  const time = Date.parse(record.time);
  if (time < since || time >= until || kinds?.includes(kind) === false || outcomes?.includes(outcome) === false)
    return false;
  const people = kind === 'approval' ? [approver] : [approver, caller];
  if (person !== undefined && !people.some((name) => name && foldCase(name) === foldCase(person))) return false;
  return (
    about === undefined || has(key, about) || (input !== undefined && has(encodeValue(input, 'input'), asStored(about)))
  );
}
