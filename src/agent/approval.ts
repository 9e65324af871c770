/** The event that a machine gets when one of its calls starts to wait for a person. Its data is the {@link Approval}. */
export const APPROVAL_PENDING = 'callboard.approval.pending';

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
  /** Why the policy, or a guard, asks for it. */
  reason?: string;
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
}
