import type { CloudEvent } from '../event/cloud-event.js';

/** The event that a machine gets when one of its calls starts to wait for a person. See {@link ApprovalPendingData}. */
export const APPROVAL_PENDING = 'callboard.approval.pending';

/** The event that a machine gets when a call that waited is approved, if it names this type. No wildcard asks for it. */
export const APPROVAL_GRANTED = 'callboard.approval.granted';

/** The data of {@link APPROVAL_PENDING}. */
export interface ApprovalPendingData extends Approval {
  /** The XState id of the invoked or spawned child that made the call. */
  invokeId: string;
}

/**
 * The event {@link APPROVAL_GRANTED}. A typed machine that takes it adds it to its events.
 *
 * @example
 * setup({ types: agentTypes<Context, typeof events, ApprovalGrantedEvent>() })
 */
export type ApprovalGrantedEvent = CloudEvent<typeof APPROVAL_GRANTED, Pick<ApprovalPendingData, 'id' | 'invokeId'>>;

/** Whom a decision asks: an operator for an approval, or the call's own caller for a confirmation. */
export type Approver = 'operator' | 'caller';

/** A call that waits for a person's decision. */
export interface Approval {
  /** The call's own id, so a decision is for this call and this input alone. */
  id: string;
  agent: string;
  key: string;
  tool: string;
  /** With secret fields redacted. */
  input: unknown;
  /** The authenticated caller whose request led to the call. */
  caller?: string;
  /** Set if it waits for `caller` to confirm it. An operator can then only reject it. */
  approver?: 'caller';
  /** Why the policy, or a guard, asks for it. It is for operators. */
  reason?: string;
  /** What the caller, and a model, may be told of why. */
  publicReason?: string;
  /** In RFC 3339. */
  requestedAt: string;
  expiresAt: string;
}

/** A person's answer to a call that waits, for `approvals.decide`. */
export interface ApprovalDecision {
  approve: boolean;
  /** Who decides. The caller vouches for it. */
  by: string;
  reason?: string | undefined;
  /**
   * Says that `by` is no operator. Unless the call waits for the confirmation of exactly `by`, the decision is refused
   * as one for an unknown id is.
   */
  approver?: 'caller' | undefined;
}
