import assert from 'node:assert/strict';
import { type Clock, sleep } from '../../src/base/clock.js';
import type { Facts } from '../../src/gate/policy/policy-input.js';
import type { AuditRecord, CloudEvent, PolicyDecision, PolicyInput } from '../../src/index.js';
import { recordsIn } from '../../src/partition/audit-rows.js';
import type { Entry } from './agents.js';
import type { Disk } from './disk.js';
import type { Address, Call, Script } from './script.js';

const MOMENT_MS = 100;
const HOUR_MS = 3_600_000;

/** All that the outside knows of one call. */
class Seen {
  runs = 0;
  /** The processes to which the policy's last answer was consent, and its time, until a run uses that up. */
  readonly consent = new Map<Clock, number>();
  /** Its actor and tool, and when the policy was first asked. */
  first: { of: string; at: number } | undefined;
  /** An approver has tried to say yes; and how many decisions were confirmed. */
  approved = false;
  decisions = 0;
  readonly requests = new Set<string>();
}

type Recent = PolicyInput['recentCalls'];

/** What each verdict and behaviour may end in, if no crash or delay interferes. */
function usualOutcomes({ verdict, behaviour }: Call): string[] {
  const ran = { succeed: 'succeeded', throw: 'TOOL_EXCEPTION', hang: 'TIMEOUT' }[behaviour];
  const asked = ['REJECTED', 'EXPIRED'];
  return { allow: [ran], deny: ['DENIED'], approve: [ran, ...asked], revoke: ['DENIED', ...asked] }[verdict];
}

/** The last audit record of a call, by what its machine was told. */
const CLOSING: Record<string, string[]> = {
  DENIED: ['decision deny'],
  REJECTED: ['approval rejected'],
  EXPIRED: ['approval expired', 'result EXPIRED'],
};

const FINAL = /^(decision deny|approval (rejected|expired)|result (?!retrying|withdrawn|cancelled))/;

/** Whether a timer was due at this time, and had been neither fired nor cancelled before it. */
function hadOverdueTimer(diary: Entry[], scripts: Map<string, Script>, time: number): boolean {
  const deadlines = new Map<string, number>();
  for (const entry of diary.filter(({ at }) => at <= time)) {
    const script = entry.kind === 'took' ? scripts.get(entry.token) : undefined;
    if (entry.kind === 'rang' && entry.at < time) deadlines.delete(entry.timer);
    if (script?.op === 'disarm' && entry.at < time) deadlines.delete(script.timer);
    if (script?.op !== 'arm') continue;
    // One that is set again at this very time may have been overdue until then.
    const replaced = entry.at === time ? deadlines.get(script.timer) : undefined;
    deadlines.set(script.timer, Math.min(entry.at + script.delayMs, replaced ?? Infinity));
  }
  return Math.min(...deadlines.values()) <= time;
}

/** The policy, the approvers and the things that tools act on. They outlast every crash, and check what reaches them. */
export class World {
  /** While it lasts, the policy denies everything. */
  lockdown = false;
  everLockedDown = false;
  /** By token: what happens when the policy first consents to that call. */
  readonly onConsent = new Map<string, () => void>();
  /** Throws if the actor has yet to take a cancel that was accepted before this time. */
  checkCancelsTaken: (actor: Address, before: number) => void = () => {};
  readonly #seen = new Map<string, Seen>();
  /** How often each script's call has run, under any id. */
  readonly #runs = new Map<string, number>();
  readonly #announced = new Set<string>();
  readonly #parked = new Set<string>();

  constructor(private readonly disk: Disk) {}

  of(callId: string): Seen {
    const seen = this.#seen.get(callId) ?? new Seen();
    this.#seen.set(callId, seen);
    return seen;
  }

  decide(
    process: Clock,
    { callId, input, approval, agent, key, tool, recentCounts }: Facts,
    recent: Recent,
  ): PolicyDecision {
    const { verdict, token } = input as Call & Script;
    const seen = this.of(callId);
    seen.first ??= { of: `${agent}/${key} ${tool}`, at: process.now() };
    // A job's calls run side by side, so a decision on one may be out of date, and is then not committed.
    if (agent !== 'job')
      this.#checkHistory(
        seen,
        recentCounts[tool]!,
        recent.filter((past) => past.tool === tool),
        process.now(),
      );
    this.everLockedDown ||= this.lockdown;
    const denies = this.lockdown || verdict === 'deny' || (verdict === 'revoke' && approval !== undefined);
    if (denies) seen.consent.delete(process);
    else seen.consent.set(process, process.now());
    if (!denies) this.onConsent.get(token)?.();
    if (denies) return { effect: 'deny' };
    return verdict === 'allow' ? { effect: 'allow' } : { effect: 'require_approval', expiresInMs: 4000 };
  }

  #checkHistory(own: Seen, count: number, list: Recent, now: number): void {
    const others = [...this.#seen.values()].filter((seen) => seen !== own && seen.first?.of === own.first!.of);
    const ran = others.filter(({ runs, first }) => runs > 0 && first!.at > now - HOUR_MS).length;
    assert(
      list.length >= ran && list.length <= others.length,
      `limits: ${list.length} recent calls, after ${ran} runs`,
    );
    assert.equal(count, list.length, 'limits: the counts are those of the list');
  }

  /** Checks that a tool may begin now. */
  begin(
    process: Clock,
    callId: string,
    { tool, verdict, token }: Pick<Call, 'tool' | 'verdict'> & { token: string },
  ): void {
    const seen = this.of(callId);
    const ageMs = process.now() - (seen.consent.get(process) ?? 0);
    assert(seen.consent.delete(process), `no tool runs without the policy's consent: ${callId}`);
    assert(ageMs <= MOMENT_MS, `consent is fresh: that to ${callId} is ${ageMs} ms old`);
    assert(verdict === 'allow' || seen.approved, `no tool runs without the approval that it needs: ${callId}`);
    assert(++seen.runs === 1 || tool === 'again', `a tool that is not idempotent runs at most once: ${callId}`);
    this.#runs.set(token, (this.#runs.get(token) ?? 0) + 1);
    // Other scripts can reach their actor by several ways.
    assert(tool !== 'chore' || this.#runs.get(token) === 1, `a failed turn does not run its tool again: ${token}`);
    const started = this.disk
      .rows('audit')
      .flatMap(([, block]) => recordsIn(block))
      .filter(([, text]) => text.includes('"execution"') && text.includes(`"callId":"${callId}"`));
    assert(started.length >= seen.runs, `nothing leaves before its commit: the run of ${callId}`);
  }

  async act(process: Clock, { behaviour, takesMs }: Call): Promise<string> {
    await sleep(process, behaviour === 'hang' ? 60_000 : takesMs);
    if (behaviour === 'throw') throw new Error('as scripted');
    return 'succeeded';
  }

  hear({ type, id, subject, data }: CloudEvent): void {
    if (type === 'callboard.actor.parked') this.#parked.add(subject!);
    const about = (data as { id: string }).id;
    if (type.startsWith('callboard.audit.')) this.#announced.add(about);
    if (type !== 'callboard.approval.requested') return;
    assert.equal(this.of(about).requests.add(id).size, 1, `approval is requested once: ${about}`);
  }

  decided(callId: string): void {
    assert.equal(++this.of(callId).decisions, 1, `an approval is decided once: ${callId}`);
  }

  /** Holds the audit trail against the actors' diaries, and against what the tools did. */
  check(audit: AuditRecord[], diaries: Map<string, Entry[]>, scripts: Map<string, Script>, punctual: boolean): void {
    assert.deepEqual(new Set(audit.map(({ id }) => id)), this.#announced, 'audit: each record is published');
    const audited = new Set(audit.map(({ callId }) => callId));
    for (const [id, { runs }] of this.#seen) assert(runs === 0 || audited.has(id), `audit: ${id} ran unrecorded`);
    for (const [actor, diary] of diaries) {
      const own = audit.filter(({ agent, key }) => `${agent}/${key}` === actor);
      const ids = [...new Set(own.map(({ callId }) => callId!))].sort();
      const calls = diary.flatMap((entry, index) => {
        const script = entry.kind === 'took' ? scripts.get(entry.token) : undefined;
        if (script?.op !== 'call') return [];
        const end = diary
          .slice(index + 1)
          .find(
            (next) => next.kind === 'ended' || (next.kind === 'took' && scripts.get(next.token)!.type === 'cancel'),
          );
        return { script, outcome: end?.kind === 'ended' ? end.outcome : 'cancelled' };
      });
      assert.equal(ids.length, calls.length, `audit: every call of ${actor} is in it, and no other`);
      for (const [index, { script, outcome }] of calls.entries()) {
        const records = own.filter(({ callId }) => callId === ids[index]);
        const trail = records.map(({ kind, outcome }) => `${kind} ${outcome}`);
        const endedAt = Date.parse(records.at(-1)!.time);
        // A result also waits behind another that an overdue timer has held just before.
        const times = [endedAt, ...diary.map(({ at }) => at).filter((at) => at < endedAt && at >= endedAt - 20)];
        const held = this.#parked.has(actor) || times.some((time) => hadOverdueTimer(diary, scripts, time));
        this.#checkCall(this.of(ids[index]!), script, outcome, trail, { punctual, held });
      }
    }
  }

  checkOutcome(call: Call & { token: string }, outcome: string, punctual: boolean): void {
    const possible = [...usualOutcomes(call), ...(this.everLockedDown ? ['DENIED', 'OUTCOME_UNKNOWN'] : [])];
    if (!punctual) possible.push('OUTCOME_UNKNOWN', 'EXPIRED', 'TIMEOUT');
    const ranIfNeeded = outcome !== 'succeeded' || this.#runs.has(call.token);
    assert(possible.includes(outcome) && ranIfNeeded, `calls: ${call.token} ended with ${outcome}`);
  }

  #checkCall(
    seen: Seen,
    call: Call & Script,
    outcome: string,
    trail: string[],
    { punctual, held }: { punctual: boolean; held: boolean },
  ): void {
    const about = `${call.token} ended with ${outcome} after ${seen.runs} runs, and its audit is: ${trail.join(', ')}`;
    const count = (record: string): number => trail.filter((other) => other === record).length;
    if (outcome !== 'cancelled') this.checkOutcome(call, outcome, punctual);
    if (outcome === 'succeeded') assert(seen.runs > 0, `calls: ${about}`);
    // These tell the machine that nothing was done.
    if (outcome in CLOSING) assert(seen.runs === 0, `calls: ${about}`);
    if (outcome === 'OUTCOME_UNKNOWN') assert(count('execution started') > 0, `calls: ${about}`);

    for (const [index, record] of trail.entries()) {
      if (record === 'execution started') assert.equal(trail[index - 1], 'decision allow', `audit: ${about}`);
    }
    assert(count('decision require_approval') === seen.requests.size, `audit: ${about}`);
    assert(count('approval approved') + count('approval rejected') >= seen.decisions, `audit: ${about}`);
    assert(trail.filter((record) => record.startsWith('approval')).length <= 1, `audit: ${about}`);
    if (outcome === 'cancelled') {
      // A result is held while its actor is parked or has an overdue timer, and a cancel that came earlier goes first.
      const endedFirst = held && FINAL.test(trail.at(-1)!);
      assert(count('result cancelled') === 1 || endedFirst, `audit: ${about}`);
      return;
    }
    const closing = CLOSING[outcome] ?? [
      `result ${outcome}`,
      ...(outcome === 'OUTCOME_UNKNOWN' ? Object.values(CLOSING).flat() : []),
    ];
    assert(closing.includes(trail.at(-1)!), `audit: ${about}`);
  }
}
