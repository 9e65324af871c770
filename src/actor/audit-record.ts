import type { ErrorCause } from '../agent/call-error.js';
import type { CallRecord } from './call-record.js';
import type { CausingEvent, Traced } from './mail.js';

/** One step of a call, or a decision that a machine recorded. It is also published, as `callboard.audit.<kind>`. */
export interface AuditRecord {
  id: string;
  /** In RFC 3339. */
  time: string;
  kind: 'decision' | 'approval' | 'execution' | 'result' | 'note';
  /**
   * For a decision: `allow`, `deny` or `require_approval`. For an approval: `approved`, `rejected` or `expired`. For an
   * execution: `started`. For a result: `succeeded`, `shadowed`, `retrying`, `withdrawn`, `cancelled` or the error's code. For a
   * note: what the machine decided.
   */
  outcome: string;
  agent: string;
  key: string;
  tool?: string;
  callId?: string;
  /** With secret fields redacted. For a note, its data. */
  input?: unknown;
  reason?: string;
  policyRevision?: string;
  approver?: string;
  attempt?: number;
  /** For a result: what the tool threw. */
  cause?: ErrorCause;
  /** The authenticated caller whose request led to it. */
  caller?: string;
  /** The event that led to it. */
  event?: CausingEvent;
  traceId?: string;
}

export type AuditEntry = {
  [Field in keyof Omit<AuditRecord, 'id' | 'time' | 'traceId'>]: AuditRecord[Field] | undefined;
};

/** What a record of a call's step has beside the facts of the call. */
export type CallEntry = Pick<AuditRecord, 'kind' | 'outcome'> &
  Partial<Pick<AuditEntry, 'reason' | 'policyRevision' | 'attempt' | 'cause'>>;

const MAX_REASON_LENGTH = 2048;

export const shortReason = (reason: string | undefined): string | undefined => reason?.slice(0, MAX_REASON_LENGTH);

/** An entry as it is stored: the fields of a JSON object, beginning with `kind`. */
export function entryText({ kind, outcome, reason, policyRevision, attempt, cause }: CallEntry): string {
  return JSON.stringify({ kind, outcome, reason: shortReason(reason), policyRevision, attempt, cause }).slice(1, -1);
}

export interface AuditTrail {
  addNote(entry: AuditEntry, from: Traced & { hops: number }): void;
  addSteps(call: CallRecord, entries: readonly string[]): void;
}
