import type { AuditRecord } from '../../actor/audit-record.js';
import type { Agent } from '../../agent/define-agent.js';
import type { Clock } from '../../base/clock.js';
import type { Logger } from '../../base/log.js';
import { encodeValue } from '../../event/encode-value.js';
import { unlessCallerless } from '../../gate/decide.js';
import type { GateSettings } from '../../gate/gate-parts.js';
import { openGate } from '../../gate/open-gate.js';
import type { PolicyFunction, PolicySource } from '../../gate/policy/decision.js';
import { loadPolicy } from '../../gate/policy/load-policy.js';
import type { Policy } from '../../gate/policy/policy.js';
import { Redaction } from '../../gate/secrets.js';
import { noTelemetry } from '../../telemetry/telemetry.js';

export interface PolicyChoice {
  policy?: PolicySource | undefined;
  /** A second policy, which is asked the same and decides nothing. */
  compare?: string | undefined;
  timeZone?: string | undefined;
  /** Keep every call, not only the counts. */
  listCalls?: boolean | undefined;
}

type Verdict = { effect: string; approver?: string | undefined; reason: string | undefined };

export type ReplayedCall = Pick<AuditRecord, 'time' | 'agent' | 'key' | 'tool' | 'input' | 'event'> &
  Verdict & { compared?: Verdict };

export interface CallsResult {
  /** By tool and effect. */
  calls: Record<string, Record<string, number>>;
  /** The policy's, if there was a call. */
  timeZone?: string;
  callList?: ReplayedCall[];
  /** The calls to which the compared policy gives another effect, or for which it asks another approver. */
  differences?: ReplayedCall[];
}

const denyAll: PolicyFunction = () => ({ effect: 'deny', reason: 'the replay was given no --policy' });

/** A gate that runs no tool, and the record of what it decided. */
export class ReplayGate {
  readonly #counts = new Map<string, Record<string, number>>();
  readonly #listed: ReplayedCall[] = [];
  readonly #differences: ReplayedCall[] = [];
  /** What the second policy said, until the first one's decision is committed. */
  readonly #compared = new Map<string, Verdict>();

  private constructor(
    readonly settings: GateSettings,
    private readonly choice: PolicyChoice,
  ) {}

  static async open(agents: readonly Agent[], choice: PolicyChoice, clock: Clock, logger: Logger): Promise<ReplayGate> {
    const { policy = denyAll, compare, timeZone } = choice;
    const deps = { run: () => {}, clock, logger, telemetry: noTelemetry, watch: false };
    const gate = new ReplayGate(await openGate(agents, { policy, timeZone, shadow: true }, deps), choice);
    if (compare !== undefined) gate.#alsoAsk(await loadPolicy(compare, deps));
    return gate;
  }

  /** Takes the audit record of a decision. */
  add({
    time,
    agent,
    key,
    tool,
    callId,
    input,
    event,
    outcome: effect,
    approverRole: approver,
    reason,
  }: AuditRecord): void {
    const counts = this.#counts.get(tool!) ?? {};
    this.#counts.set(tool!, counts);
    counts[effect] = (counts[effect] ?? 0) + 1;
    const compared = this.#compared.get(callId!);
    this.#compared.delete(callId!);
    const call = { time, agent, key, tool, input, event, effect, approver, reason, compared } as ReplayedCall;
    if (this.choice.listCalls) this.#listed.push(call);
    if (compared && (compared.effect !== effect || compared.approver !== approver)) this.#differences.push(call);
  }

  result(): CallsResult {
    return {
      calls: Object.fromEntries([...this.#counts].sort(([a], [b]) => (a < b ? -1 : 1))),
      ...(this.#counts.size > 0 && { timeZone: this.settings.localTime.timeZone }),
      ...(this.choice.listCalls && { callList: this.#listed }),
      ...(this.choice.compare !== undefined && { differences: this.#differences }),
    };
  }

  #alsoAsk(second: Policy): void {
    const { policy, tools } = this.settings;
    const decide = policy.decide.bind(policy);
    policy.decide = async (call, history) => {
      const [decision, compared] = await Promise.all([decide({ ...call }, history), second.decide(call, history)]);
      const { scrub } = new Redaction(tools.find(call.agent, call.tool), encodeValue(call.input, 'input'));
      const { effect, approver, reason } = unlessCallerless(compared, call);
      this.#compared.set(call.callId, { effect, approver, reason: reason && scrub(reason) });
      return decision;
    };
  }
}
