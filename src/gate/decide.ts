import type { CallNotice, PastCall } from '../actor/calls.js';
import { RECENT_CALLS_MS } from '../actor/expiries.js';
import { type Clock, orTimeout, rfc3339 } from '../base/clock.js';
import { messageOf, quote } from '../base/errors.js';
import type { LocalTime } from '../base/local-time.js';
import { type PolicyDecision, type PolicyInput, readDecision } from './policy/decision.js';
import type { Policy } from './policy/policy.js';

/**
 * Your own check of a call, after the policy has not denied it. It returns nothing to agree, or a stricter decision.
 *
 * @example
 * const notDuringDrills: ToolGuard = ({ tool }) => (drill.running ? { effect: 'deny', reason: 'a drill is on' } : undefined);
 */
// biome-ignore lint/suspicious/noConfusingVoidType: a guard that agrees need not return anything
export type ToolGuard = (call: PolicyInput) => PolicyDecision | void | Promise<PolicyDecision | void>;

export type Decision = PolicyDecision & { revision?: string };

export interface Deciding {
  policy: Policy;
  guards: readonly ToolGuard[];
  localTime: { timeZone: string; at(ms: number): LocalTime };
  agentId(agent: string): string;
  clock: Clock;
}

const GUARD_TIMEOUT_MS = 5000;

/** The policy and each guard get their own copy of a past input, so that none can change what another sees. */
const copyOf = (value: unknown): unknown => (typeof value === 'object' && value ? structuredClone(value) : value);

export function policyInput(
  { clock, localTime, agentId }: Deciding,
  call: CallNotice,
  input: unknown,
  recent: PastCall[],
): PolicyInput {
  const { id: callId, agent, key, tool, event, approval } = call;
  const now = clock.now();
  const recentCalls = recent
    .filter((past) => past.id !== callId && past.timeMs > now - RECENT_CALLS_MS)
    .map(({ tool, timeMs, input }) => ({
      tool,
      time: rfc3339(timeMs),
      timeMs,
      ageMs: now - timeMs,
      input: copyOf(input),
    }));
  return {
    agent,
    agentId: agentId(agent),
    key,
    tool,
    input,
    callId,
    time: rfc3339(now),
    timeMs: now,
    localTime: localTime.at(now),
    recentCalls,
    recentCounts: Object.fromEntries(
      recentCalls.map(({ tool }) => [tool, recentCalls.filter((past) => past.tool === tool).length]),
    ),
    ...(event && { event }),
    ...(event?.identity !== undefined && { identity: event.identity }),
    ...(approval?.by !== undefined && { approval: { by: approval.by, time: rfc3339(approval.decidedAt!) } }),
  };
}

/** The policy first, then each guard in order. The strictest decision stands, and the first denial ends it. */
export async function decide(deps: Deciding, input: () => PolicyInput): Promise<Decision> {
  const { recentCalls, ...facts } = input();
  const history = { atHand: true, size: recentCalls.length, read: () => recentCalls };
  let decision: Decision = await deps.policy.decide(facts, history);
  for (const guard of deps.guards) {
    if (decision.effect === 'deny') break;
    const verdict = await askGuard(guard, input(), deps.clock);
    const stricter =
      verdict?.effect === 'deny' || (verdict?.effect === 'require_approval' && decision.effect === 'allow');
    if (stricter) decision = { ...verdict, ...(decision.revision !== undefined && { revision: decision.revision }) };
  }
  return decision;
}

async function askGuard(guard: ToolGuard, input: PolicyInput, clock: Clock): Promise<PolicyDecision | undefined> {
  const late = (): Error => new Error(`it did not answer within ${GUARD_TIMEOUT_MS} ms`);
  try {
    const verdict = await orTimeout(clock, GUARD_TIMEOUT_MS, guard(input), late);
    return verdict === undefined ? undefined : readDecision(verdict);
  } catch (error) {
    return { effect: 'deny', reason: `the guard ${quote(guard.name)} failed: ${messageOf(error)}` };
  }
}
