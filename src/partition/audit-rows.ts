import type { AuditRecord, CallEntry } from '../actor/audit-record.js';
import { type CallRecord, textOf } from '../actor/call-record.js';
import type { Output } from '../actor/mail.js';
import { announcement } from '../actor/outputs.js';
import { sortable } from '../store/lines.js';
import { traceIdOf } from '../telemetry/trace-context.js';

// Audit records are stored in blocks of rows, under the id of the last. A row is one record as a JSON object or, for the
// records of one step of a call, fields: the first id, the time, what they share, and what each has of its own. The ids
// of a row are consecutive. In format 1 each block is one record. JSON escapes both separators.
export const NEXT_ROW = '\x1f';
const NEXT_FIELD = '\x1e';

export const AUDIT_KINDS: readonly AuditRecord['kind'][] = ['decision', 'approval', 'execution', 'result', 'note'];

const UNDEFINED = '{"$":"undefined"}';
const MAX_REASON_LENGTH = 2048;

const fieldsOf = (object: object): string => JSON.stringify(object).slice(1, -1);

export const shortReason = (reason: string | undefined): string | undefined => reason?.slice(0, MAX_REASON_LENGTH);

export function stepRow(firstId: string, time: string, call: CallRecord, entries: readonly CallEntry[]): string {
  const { agent, key, tool, id: callId, event, caller, approval, trace } = call;
  const input = textOf(call.shownAs, call);
  let row = `${firstId}${NEXT_FIELD}${time}${NEXT_FIELD}`;
  row += fieldsOf({ agent, key, tool, callId, event, caller, approver: approval?.by, traceId: traceIdOf(trace) });
  if (input !== undefined && input !== UNDEFINED) row += `,"input":${input}`;
  for (const entry of entries) {
    row += NEXT_FIELD + fieldsOf(entry.reason === undefined ? entry : { ...entry, reason: shortReason(entry.reason) });
  }
  return row;
}

/** The records of a block, oldest first, each as `encodeValue` text. */
export function recordsIn(block: string): [id: string, text: string][] {
  const records: [string, string][] = [];
  for (const row of block.split(NEXT_ROW)) {
    if (row.startsWith('{')) {
      records.push([row.slice('{"id":"'.length, row.indexOf('",')), row]);
      continue;
    }
    const [firstId, time, shared, ...entries] = row.split(NEXT_FIELD) as [string, ...string[]];
    for (const [index, entry] of entries.entries()) {
      const id =
        index === 0 ? firstId : sortable(Number.parseInt(firstId, 36) + index) + firstId.slice(firstId.indexOf('-'));
      records.push([id, `{"id":"${id}","time":"${time}",${entry},${shared}}`]);
    }
  }
  return records;
}

/** The events `callboard.audit.<kind>` of a block. Each has its record's id, so it is the same if it is made again. */
export function* auditEvents(block: string, name: string, hops: number): Generator<Output & { kind: 'event' }> {
  for (const [id, text] of recordsIn(block)) {
    const data: AuditRecord = JSON.parse(text);
    const env = { newId: () => `audit-${id}`, time: Date.parse(data.time), settings: { name } };
    yield announcement(env, `audit.${data.kind}`, `${data.agent}/${data.key}`, data, hops);
  }
}
