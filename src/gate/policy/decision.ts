import type { Approver } from '../../agent/approval.js';
import type { CallConversation } from '../../agent/call-conversation.js';
import { quote } from '../../base/errors.js';
import type { LocalTime } from '../../base/local-time.js';
import { isRecord } from '../../base/settings.js';

/** What a policy is told about one call. In Rego it is `input`. */
export interface PolicyInput {
  agent: string;
  /** The agent's SPIFFE-style id. */
  agentId: string;
  key: string;
  tool: string;
  input: unknown;
  callId: string;
  /** RFC 3339. */
  time: string;
  timeMs: number;
  localTime: LocalTime;
  /** This actor's calls that were started in the last hour, oldest first. */
  recentCalls: { tool: string; time: string; timeMs: number; ageMs: number; input: unknown }[];
  /** The exact number of this actor's calls that were started in the last hour, by tool. */
  recentCounts: Record<string, number>;
  /** The event that led to the call. Its `source` is whatever the sender wrote. */
  event?: { id: string; source: string; type: string };
  /** The verified sender of that event. */
  identity?: string;
  /** The authenticated caller whose request led to the call. */
  caller?: string;
  /** Present once an operator has approved the call. A caller's confirmation never sets it. */
  approval?: { by: string; time: string };
  /** Present once the call's own caller has confirmed it. */
  confirmation?: { by: string; time: string };
  /** The chat message for which the call is made, if the machine gave one to `callTool`. */
  conversation?: CallConversation;
}

/**
 * A policy's answer. In Rego it is `data.callboard.decision`.
 *
 * @example
 * const decision: PolicyDecision = { effect: 'require_approval', reason: 'out of hours', expiresInMs: 600_000 };
 */
export interface PolicyDecision {
  effect: 'allow' | 'deny' | 'require_approval';
  /** For approvers and the audit trail. */
  reason?: string;
  /** What the caller, and a model, may be told. */
  publicReason?: string;
  /** Whom `require_approval` asks. By default an `operator`. */
  approver?: Approver;
  /** How long an approval may take. */
  expiresInMs?: number;
}

/**
 * A policy in code. No answer, an exception and a hang all deny.
 *
 * @example
 * const policy: PolicyFunction = ({ tool }) => ({ effect: tool === 'door.status' ? 'allow' : 'require_approval' });
 */
export type PolicyFunction = (input: PolicyInput) => PolicyDecision | undefined | Promise<PolicyDecision | undefined>;

/** The path of compiled Rego (a `.wasm` file or a bundle), an OPA server's URL, or a function. */
export type PolicySource = string | URL | PolicyFunction;

const EFFECTS: readonly unknown[] = ['allow', 'deny', 'require_approval'];
const MAX_REASON_LENGTH = 1000;
const MAX_EXPIRY_MS = 3650 * 86_400_000;

/** The decision in a policy's answer. Anything undefined or ill-formed is a denial that says what was wrong. */
export function readDecision(value: unknown): PolicyDecision {
  if (value === undefined) return denial('the policy gave no decision for this call');
  if (!isRecord(value)) return illFormed(`it must be an object such as {"effect": "allow"}, not ${quote(value)}`);
  const { effect, reason, publicReason, approver, expiresInMs } = value;
  if (!EFFECTS.includes(effect)) {
    return illFormed(`effect must be "allow", "deny" or "require_approval", not ${quote(effect)}`);
  }
  const decision = { effect } as PolicyDecision;
  if (reason != null) {
    if (typeof reason !== 'string') return illFormed(`reason must be a string, not ${quote(reason)}`);
    decision.reason = shortened(reason);
  }
  if (publicReason != null) {
    if (typeof publicReason !== 'string') return illFormed(`publicReason must be a string, not ${quote(publicReason)}`);
    decision.publicReason = shortened(publicReason);
  }
  // Any other value asks an operator, since a policy may have an `approver` of its own, such as the name of a team.
  if (effect === 'require_approval' && typeof approver === 'string' && /^\s*callers?\s*$/i.test(approver)) {
    if (approver !== 'caller') return illFormed(`write the approver as "caller", not ${quote(approver)}`);
    decision.approver = approver;
  }
  if (expiresInMs != null) {
    if (typeof expiresInMs !== 'number' || !(expiresInMs > 0 && expiresInMs <= MAX_EXPIRY_MS)) {
      return illFormed(`expiresInMs must be a number above 0 and within ten years, not ${quote(expiresInMs)}`);
    }
    decision.expiresInMs = Math.ceil(expiresInMs);
  }
  // Other fields are the policy's own business, but a misspelt expiry would quietly give an approval more time.
  const misspelt = Object.keys(value).find((name) => /^expir/i.test(name) && name !== 'expiresInMs');
  return misspelt ? illFormed(`write expiresInMs, not ${quote(misspelt)}`) : decision;
}

export function denial(reason: string): PolicyDecision {
  return { effect: 'deny', reason: shortened(reason) };
}

/** A denial because the policy or a guard threw, or could not be reached. */
export type Undecided = PolicyDecision & { undecided?: true };

export const undecided = (reason: string): Undecided => ({ ...denial(reason), undecided: true });

function illFormed(problem: string): PolicyDecision {
  return denial(`the policy's decision is ill-formed: ${problem}`);
}

/** A reason is stored with every audit record, and the store takes only well-formed text. */
function shortened(reason: string): string {
  return (reason.length > MAX_REASON_LENGTH ? `${reason.slice(0, MAX_REASON_LENGTH - 1)}…` : reason).toWellFormed();
}
