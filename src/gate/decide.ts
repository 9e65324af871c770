import { type CallRecord, type Consent, consentOf } from '../actor/call-record.js';
import { type Clock, orTimeout, rfc3339 } from '../base/clock.js';
import { messageOf, quote } from '../base/errors.js';
import type { LocalTime } from '../base/local-time.js';
import { decodeValue } from '../event/decode-value.js';
import type { CallStore } from './call-store.js';
import type { DecisionQueue } from './decision-queue.js';
import type { LoopTurns } from './loop-turns.js';
import {
  denial,
  type PolicyDecision,
  type PolicyInput,
  readDecision,
  type Undecided,
  undecided,
} from './policy/decision.js';
import type { Policy } from './policy/policy.js';
import { type Facts, inputFor } from './policy/policy-input.js';
import type { HistoryView, RecentCalls } from './recent-calls.js';

/**
 * Your own check of a call, after the policy has not denied it. It returns nothing to agree, or a stricter decision.
 *
 * @example
 * const notDuringDrills: ToolGuard = ({ tool }) => (drill.running ? { effect: 'deny', reason: 'a drill is on' } : undefined);
 */
// biome-ignore lint/suspicious/noConfusingVoidType: a guard that agrees need not return anything
export type ToolGuard = (call: PolicyInput) => PolicyDecision | void | Promise<PolicyDecision | void>;

export type Decision = Undecided & { revision?: string | undefined };

export interface Deciding {
  policy: Policy;
  guards: readonly ToolGuard[];
  localTime: { timeZone: string; at(ms: number): LocalTime };
  agentId(agent: string): string;
  clock: Clock;
}

/** For how long a decision stands. A tool that has not begun to run by then needs a new one. */
export const CONSENT_MS = 100;

const GUARD_TIMEOUT_MS = 5000;

/** Asks the policy and the guards about one call. If all of them answer at once, so does this, with no promise. */
export class Question {
  /** The history on which the last answer rests, and its total at that time. */
  recent!: RecentCalls;
  seen = 0;
  /** When the policy gave the last answer, and whether the decision came with a promise. */
  answeredAt = 0;
  waited = false;
  #alone = false;
  #history!: HistoryView;
  #now = 0;

  constructor(
    private readonly gate: { settings: Deciding; store: CallStore; turns: LoopTurns },
    private readonly queue: DecisionQueue,
    private readonly call: CallRecord,
    /** The checked input, as `encodeValue` text. */
    private readonly input: string,
  ) {}

  /** `alone` says that no other call's work can come between the microtasks of this one. */
  ask(alone: boolean): Decision | Promise<Decision> {
    this.#alone = alone;
    const decision = this.#decide();
    this.waited = decision instanceof Promise;
    return decision;
  }

  #decide(): Decision | Promise<Decision> {
    if (this.queue.recent.isStale(this.gate.settings.clock.now())) return this.#askAfterReading(false);
    const answer = this.#askAll();
    return answer instanceof Promise
      ? answer.then((decision) => this.#unlessMissed(decision))
      : this.#unlessMissed(answer);
  }

  /** An answer that needed more of the history than was at hand counts for nothing. */
  #unlessMissed(decision: Decision, wholeWasRead = false): Decision | Promise<Decision> {
    if (!this.#history.missed) return unlessCallerless(decision, this.call);
    const why = this.recent.whyIncomplete(this.#now);
    if (why === undefined && !wholeWasRead) return this.#askAfterReading(true);
    const problem = `the policy or a guard reads \`recentCalls\`, which cannot hold this actor's calls of the last hour: ${why}`;
    return { ...denial(`${problem}. Write the limit on \`recentCounts\`.`), revision: decision.revision };
  }

  async #askAfterReading(whole: boolean): Promise<Decision> {
    const { queue } = this;
    // The partition's history lacks the starts that are still on their way to it.
    await queue.committed?.catch(() => {});
    const head = await this.gate.store.history(this.call, whole);
    queue.correct(queue.recent, head);
    return this.#unlessMissed(await this.#askAll(), whole);
  }

  #askAll(): Decision | Promise<Decision> {
    const { guards, clock } = this.gate.settings;
    this.#now = clock.now();
    this.recent = this.queue.recent;
    this.seen = this.recent.total;
    this.#history = this.recent.viewFor(this.call, this.#now);
    const answer = this.#askPolicy();
    return guards.length === 0 ? answer : this.#askGuards(answer);
  }

  #askPolicy(): Decision | Promise<Decision> {
    const { policy, clock } = this.gate.settings;
    const answer = policy.decide(this.#facts(), this.#history);
    this.answeredAt = clock.now();
    if (!(answer instanceof Promise)) return answer;
    const hasTurned = this.gate.turns.mark();
    return answer.then((decision) => {
      // An answer that needed no I/O was made at once, however long its promise has stood behind other calls' tools.
      if (this.#alone || hasTurned()) this.answeredAt = clock.now();
      return decision;
    });
  }

  /** Each guard in order. The strictest decision stands, and the first denial ends it. */
  async #askGuards(answer: Decision | Promise<Decision>): Promise<Decision> {
    const { guards, clock } = this.gate.settings;
    let decision = await answer;
    const hasTurned = this.gate.turns.mark();
    for (const guard of guards) {
      if (decision.effect === 'deny') return decision;
      decision = stricter(decision, await askGuard(guard, inputFor(this.#facts(), this.#history), clock), this.call);
    }
    // A slow guard need not be asked again, but it must not carry the policy's consent past its time.
    const wasSlow = clock.now() - this.answeredAt > CONSENT_MS && (this.#alone || hasTurned());
    if (decision.effect === 'deny' || !wasSlow) return decision;
    this.#now = clock.now();
    return stricter(await this.#askPolicy(), decision, this.call);
  }

  /** The policy and each guard get their own copy, so that none can change what another, or the tool, sees. */
  #facts(): Facts {
    const { call } = this;
    const { settings } = this.gate;
    const { agent, event, caller, conversation } = call;
    const facts: Facts = {
      agent,
      agentId: settings.agentId(agent),
      key: call.key,
      tool: call.tool,
      input: decodeValue(this.input),
      callId: call.id,
      time: rfc3339(this.#now),
      timeMs: this.#now,
      localTime: settings.localTime.at(this.#now),
      recentCounts: this.recent.countsFor(call, this.#now),
    };
    if (event) facts.event = { ...event };
    if (event?.identity !== undefined) facts.identity = event.identity;
    if (caller !== undefined) facts.caller = caller;
    if (conversation) facts.conversation = { ...conversation, injection: [...conversation.injection] };
    if (call.approval === undefined) return facts;
    const [approval, confirmation] = [consentOf(call, 'operator'), consentOf(call, 'caller')];
    if (approval) facts.approval = factOf(approval);
    if (confirmation) facts.confirmation = factOf(confirmation);
    return facts;
  }
}

const factOf = ({ by, decidedAt }: Consent) => ({ by, time: rfc3339(decidedAt) });

/** `require_approval` counts as `allow` once the approver whom it asks has consented. */
export function allows({ effect, approver = 'operator' }: PolicyDecision, call: CallRecord): boolean {
  return effect === 'allow' || (effect === 'require_approval' && consentOf(call, approver) !== undefined);
}

/**
 * A demand that is still open outranks one that is met, so a call that needs both its caller and an operator waits for
 * each in turn. The caller is first, so that no operator is asked about a call that its caller does not want.
 */
function strictness(decision: PolicyDecision, call: CallRecord): number {
  if (decision.effect === 'allow') return 0;
  if (decision.effect === 'deny') return 4;
  if (allows(decision, call)) return 1;
  return decision.approver === 'caller' ? 3 : 2;
}

function stricter(decision: Decision, other: PolicyDecision | undefined, call: CallRecord): Decision {
  const wins = other && (other.effect === 'deny' || strictness(other, call) > strictness(decision, call));
  return wins ? { ...other, revision: decision.revision } : decision;
}

/** Nobody could confirm a call that has no caller, so it is denied and not left to expire. */
export function unlessCallerless(decision: Decision, { caller }: Pick<CallRecord, 'caller'>): Decision {
  if (decision.approver !== 'caller' || caller !== undefined) return decision;
  const problem = 'the call needs the confirmation of its caller, and has no caller';
  const reason = decision.reason ? `${problem} (${decision.reason})` : problem;
  return { ...denial(reason), publicReason: problem, revision: decision.revision };
}

async function askGuard(guard: ToolGuard, input: PolicyInput, clock: Clock): Promise<PolicyDecision | undefined> {
  const late = (): Error => new Error(`it did not answer within ${GUARD_TIMEOUT_MS} ms`);
  try {
    const verdict = await orTimeout(clock, GUARD_TIMEOUT_MS, guard(input), late);
    return verdict === undefined ? undefined : readDecision(verdict);
  } catch (error) {
    return undecided(`the guard ${quote(guard.name)} failed: ${messageOf(error)}`);
  }
}
