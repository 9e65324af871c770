import type { ErrorCause } from '../agent/call-error.js';
import type { CallRecord } from './call-record.js';
import type { CausingEvent, Traced } from './mail.js';

/**
 * One step of a call, a decision that a machine recorded, or an operator's act. It is also published, as
 * `callboard.audit.<kind>`.
 */
export interface AuditRecord {
  id: string;
  /** In RFC 3339. */
  time: string;
  kind: 'decision' | 'approval' | 'execution' | 'result' | 'note' | 'operation';
  /**
   * For a decision: `allow`, `deny` or `require_approval`. For an approval: `approved`, `rejected` or `expired`. For an
   * execution: `started`. For a result: `succeeded`, `shadowed`, `retrying`, `withdrawn`, `cancelled` or the error's code. For a
   * note: what the machine decided. For an operation: the act, such as `resume` or `discardAll`.
   */
  outcome: string;
  /** Each is '' for an operation that has none. */
  agent: string;
  key: string;
  tool?: string;
  callId?: string;
  /** With secret fields redacted. For a note, its data. For an operation, what it was done to. */
  input?: unknown;
  reason?: string;
  policyRevision?: string;
  /** On an approval, and on the steps that went ahead on it. A later denial or failure has none. */
  approver?: string;
  /** Set if `approver` decided as the call's caller, and not as an operator, and on a decision that asks the caller. */
  approverRole?: 'caller';
  attempt?: number;
  /** For a result: what the tool threw. */
  cause?: ErrorCause;
  /** The authenticated caller whose request led to it. For an operation, the operator. */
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
  Partial<Pick<AuditEntry, 'reason' | 'policyRevision' | 'attempt' | 'cause' | 'approverRole'>>;

/** What an operator did. */
export interface Act {
  act:
    | 'resume'
    | 'purge'
    | 'broadcast'
    | 'replay'
    | 'discard'
    | 'replayAll'
    | 'discardAll'
    | 'promote'
    | 'rollback'
    | 'retire'
    | 'removeSubscription'
    | 'reloadPolicy';
  caller: string | undefined;
  agent?: string | undefined;
  key?: string | undefined;
  /** What it was done to. The trail outlives a purge, so this must hold no event's data. */
  input?: unknown;
}

/** An act that was done outside the partitions, at this time. */
export type EarlierAct = Act & { at: number };

const MAX_REASON_LENGTH = 2048;

export const shortReason = (reason: string | undefined): string | undefined => reason?.slice(0, MAX_REASON_LENGTH);

/** An entry as it is stored: the fields of a JSON object, beginning with `kind`. */
export function entryText({ kind, outcome, reason, policyRevision, attempt, cause, approverRole }: CallEntry): string {
  const fields = { kind, outcome, reason: shortReason(reason), policyRevision, attempt, cause, approverRole };
  return JSON.stringify(fields).slice(1, -1);
}

export interface AuditTrail {
  addNote(entry: AuditEntry, from: Traced & { hops: number }): void;
  addSteps(call: CallRecord, entries: readonly string[]): void;
}
