import type { AuditRecord } from '../../actor/audit-record.js';
import { noApproval } from '../../actor/call-steps.js';
import type { Approval, ApprovalDecision } from '../../agent/approval.js';
import { CallboardError, isCallboardError, quote } from '../../base/errors.js';
import { encodeValue } from '../../event/encode-value.js';
import { partitionOfId } from '../../partition/meta.js';
import type { Backend } from '../node/backend.js';
import { DEFAULT_LIMIT, eachSlice, MAX_PAGE_BYTES, type Readable, readPage, visitSlices } from './listings.js';
import type { ApprovalOutcome, ApprovalsOptions, SearchOptions } from './record-types.js';
import { onRecord } from './routing.js';

export function listApprovals(from: Readable, { order, ...page }: ApprovalsOptions = {}): Promise<Approval[]> {
  if (order === 'expiry') return firstToExpire(from, page);
  return readPage(from, { op: 'listApprovals', newest: order === 'newest' }, page);
}

async function findApproval(from: Readable, id: string, { stale, signal }: SearchOptions) {
  return (await readPage<Approval>(from, { op: 'findApproval', id }, { stale, signal }))[0];
}

const byExpiry = (a: Approval, b: Approval): number =>
  Date.parse(a.expiresAt) - Date.parse(b.expiresAt) || Number(a.id > b.id) - Number(a.id < b.id);

/** Calls are stored by id, so this reads all that wait, and keeps no more than a page of them. */
async function firstToExpire(from: Readable, { limit = DEFAULT_LIMIT, after, ...options }: ApprovalsOptions) {
  // If that call no longer waits, its place is lost. Beginning again repeats some, and misses none.
  const start = after === undefined ? undefined : await findApproval(from, after, options);
  let page: { approval: Approval; bytes: number }[] = [];
  /** The first that did not fit. Nothing after it may join the page, or the next page would skip it. */
  let end: Approval | undefined;
  await visitSlices<Approval>(from, { op: 'listApprovals' }, options, (approvals) => {
    const added = approvals
      .filter((one) => (!start || byExpiry(one, start) > 0) && (!end || byExpiry(one, end) < 0))
      .map((approval) => ({ approval, bytes: encodeValue(approval, 'approval').length }));
    page = page.concat(added).sort((a, b) => byExpiry(a.approval, b.approval));
    if (limit === Infinity) return;
    let size = 0;
    for (let bytes = 0; size < Math.min(limit, page.length) && bytes < MAX_PAGE_BYTES; ) bytes += page[size++]!.bytes;
    end = page.splice(size)[0]?.approval ?? end;
  });
  return page.map(({ approval }) => approval);
}

export async function countApprovals(from: Readable, options: SearchOptions = {}): Promise<number> {
  let total = 0;
  await visitSlices<number>(from, { op: 'countApprovals' }, options, ([count]) => {
    total += count!;
  });
  return total;
}

const endsCall = ({ kind, outcome }: AuditRecord): boolean =>
  kind === 'result' ? outcome !== 'retrying' && outcome !== 'withdrawn' : outcome === 'deny';

/** What is known of an approval, given one more record of its call. */
function withRecord(known: ApprovalOutcome | undefined, record: AuditRecord): ApprovalOutcome | undefined {
  const { kind, outcome, time, approver, approverRole } = record;
  const why = record.reason !== undefined && { reason: record.reason };
  const role = approverRole && { approver: approverRole };
  if (outcome === 'require_approval') return { status: 'waiting', ...role };
  if (kind === 'approval')
    return {
      status: outcome as ApprovalOutcome['status'],
      ...(approver && { by: approver }),
      ...role,
      at: time,
      ...why,
    };
  if (!known || !endsCall(record)) return known;
  if (known.status === 'waiting') return { status: 'withdrawn', at: time, ...why };
  // biome-ignore lint/suspicious/noThenProperty: it is no function, so `await` does not take it for a promise's.
  return known.status === 'approved' ? { ...known, then: { outcome, ...why, time } } : known;
}

/** Reads a call's records in one partition, no further than its end. `undefined` if the partition has none. */
async function traceIn(from: Readable, partition: number, callId: string, options: SearchOptions) {
  let found: { outcome: ApprovalOutcome | undefined } | undefined;
  const listing = { op: 'listAudit', newest: false, filter: { callId } } as const;
  for await (const records of eachSlice<AuditRecord>(from, partition, listing, options)) {
    const last = records.at(-1);
    if (!last) continue;
    found = { outcome: records.reduce(withRecord, found?.outcome) };
    const approved = found.outcome?.status === 'approved';
    // A tool that was running when its call was cancelled may still add its result.
    if (endsCall(last) ? !(approved && last.outcome === 'cancelled') : last.kind === 'approval' && !approved) break;
  }
  return found;
}

/** While the call waits, its record tells. Afterwards the audit trail does. */
export async function outcomeOf(
  from: Readable,
  id: string,
  options: SearchOptions = {},
): Promise<ApprovalOutcome | undefined> {
  const maker = partitionOfId(id);
  if (maker < 0) return undefined;
  const open = await findApproval(from, id, options);
  if (open)
    return Date.parse(open.expiresAt) > from.program.deps.clock.now()
      ? { status: 'waiting', ...(open.approver && { approver: open.approver }) }
      : { status: 'expired', at: open.expiresAt };
  // The read above has waited for what it must.
  const trace = (partition: number) => traceIn(from, partition, id, { ...options, stale: true });
  const { partitions } = from.program;
  let found = maker < partitions.length ? await trace(maker) : undefined;
  // An import may have moved the call.
  for (const other of partitions) if (other !== maker) found ??= await trace(other);
  return found?.outcome;
}

export async function decide(backend: Backend, id: string, decision: ApprovalDecision): Promise<void> {
  try {
    await onRecord(backend, { op: 'decideApproval', id, decision }, noApproval);
  } catch (error) {
    // Who decided what, and why, is for operators.
    if (!isCallboardError(error) || error.code !== 'NOT_FOUND' || decision.approver === 'caller') throw error;
    const { status, by, at, reason } = (await outcomeOf(backend, id, { stale: true }).catch(() => undefined)) ?? {};
    if (at === undefined) throw error;
    const what =
      by === undefined ? `it ${status === 'expired' ? status : 'was withdrawn'}` : `${quote(by)} ${status} it`;
    const problem = `the call ${quote(id)} no longer waits for approval: ${what} at ${at}${reason ? ` (${reason})` : ''}`;
    throw new CallboardError('NOT_FOUND', `${problem}. This decision changed nothing.`);
  }
}
