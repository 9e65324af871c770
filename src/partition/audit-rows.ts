import type { AuditRecord } from '../actor/audit-record.js';
import { type CallRecord, consentOf, textOf } from '../actor/call-record.js';
import type { Output } from '../actor/mail.js';
import { announcement } from '../actor/outputs.js';
import { sortable } from '../store/lines.js';
import { traceIdOf } from '../telemetry/trace-context.js';

// Audit records are stored in blocks of rows, under the id of the last. A row is one record as a JSON object or, for the
// records of one step of a call, fields: the first id, the time, what they share, and what each has of its own. The ids
// of a row are consecutive. In format 1 each block is one record. JSON escapes both separators.
export const NEXT_ROW = '\x1f';
const NEXT_FIELD = '\x1e';

export const AUDIT_KINDS: readonly AuditRecord['kind'][] = [
  'decision',
  'approval',
  'execution',
  'result',
  'note',
  'operation',
];

const UNDEFINED = '{"$":"undefined"}';

/** An approver is named for the decision and for what went ahead on it. A later denial or failure is not theirs. */
const APPROVED = /^"kind":"(approval"|execution"|\w+","outcome":"(allow|succeeded|shadowed)")/;

/** A step that went ahead on both a confirmation and an approval names the operator. It has the `caller` anyway. */
function withApprover(entry: string, call: CallRecord): string {
  if (!APPROVED.test(entry)) return entry;
  const { by, approver } = call.approval!;
  const operator = entry.startsWith('"kind":"approval"') ? undefined : consentOf(call, 'operator');
  const role = approver && !operator ? `,"approverRole":"${approver}"` : '';
  return `${entry},"approver":${JSON.stringify(operator?.by ?? by)}${role}`;
}

export function stepRow(firstId: string, time: string, call: CallRecord, entries: readonly string[]): string {
  const { agent, key, tool, id: callId, event, caller, approval, trace } = call;
  const input = textOf(call.shownAs, call);
  const facts = { agent, key, tool, callId, event, caller, traceId: traceIdOf(trace) };
  const shared = JSON.stringify(facts).slice(1, -1);
  return [
    firstId,
    time,
    input === undefined || input === UNDEFINED ? shared : `${shared},"input":${input}`,
    ...(approval?.by === undefined ? entries : entries.map((entry) => withApprover(entry, call))),
  ].join(NEXT_FIELD);
}

/** The kinds of the records in a block. It may name more, if an input looks like a record. */
export const kindsIn = (block: string): string[] => AUDIT_KINDS.filter((kind) => block.includes(`"kind":"${kind}"`));

/** The records of a block, oldest first, each as `encodeValue` text. */
export function recordsIn(block: string): [id: string, text: string][] {
  const records: [string, string][] = [];
  for (const row of block === '' ? [] : block.split(NEXT_ROW)) {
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
