import { APPROVAL_PENDING, type ApprovalDecision } from '../agent/approval.js';
import { type CallErrorCode, toolError } from '../agent/call-error.js';
import { LATEST_DATE_MS } from '../base/clock.js';
import { CallboardError, quote } from '../base/errors.js';
import { decodeValue } from '../event/decode-value.js';
import { toJsonValue } from '../event/encode-value.js';
import type { Actor } from './actor.js';
import type { AuditEntry } from './audit-record.js';
import { approvalOf, type CallNotice, type CallRecord } from './calls.js';
import type { Delivery } from './delivery.js';
import { conductOf } from './life.js';
import type { Signal } from './mail.js';
import { announcement } from './outputs.js';
import type { PartitionServices } from './partition-services.js';
import type { Schedule } from './schedule.js';
import type { Thrown } from './thrown.js';

interface Partition extends PartitionServices {
  delivery: Delivery;
  schedule: Schedule;
}

export type Entry = Pick<AuditEntry, 'kind' | 'outcome'> & Partial<AuditEntry>;

/** What the gate has decided to do with a call. It happens, with its audit records, in one commit. */
export type Move =
  | { to: 'awaiting'; reason: string | undefined; expiresInMs: number }
  /** `latestCall` is the id of the actor's most recent call among those that the policy was shown. */
  | { to: 'started'; latestCall: string | undefined }
  | { to: 'ready' }
  /** `output` is `encodeValue` text. `trace` is the span of the run. */
  | { to: 'done'; output: string; trace: string | undefined }
  | { to: 'failed'; code: CallErrorCode; message: string; trace: string | undefined; thrown?: Thrown | undefined };

export interface CallStep {
  /** The call as the gate knows it, without its input. */
  call: Omit<CallRecord, 'input' | 'inbox' | 'parentState' | 'systemIds'>;
  move: Move;
  entries: Entry[];
}

type CallNames = Pick<CallRecord, 'id' | 'agent' | 'key'>;

/** What a running call has sent to its actor since its last report. */
export interface CallSignals {
  call: CallNames & Pick<CallRecord, 'attempts'>;
  signals: Signal[];
  /** The call has received all events of its inbox with numbers below this one. */
  received: number;
}

/** A call that took this long shows that its actor is not in a tight loop, so the hop count begins again. */
const SLOW_CALL_MS = 1000;

/** Loads a call's actor and runs what was due by `at`. If an unsaved turn stopped the call, saves that turn. */
function actorOf(
  { env, actors, schedule, delivery }: Partition,
  { id, agent, key }: CallNames,
  at: number,
): Actor | undefined {
  const running = env.agents.get(agent);
  const actor = running && actors.get(running, key);
  if (actor === undefined) return undefined;
  schedule.catchUp(actor, at);
  if (!actor.calls?.some((call) => call.id === id)) delivery.turns.save(actor);
  return actor;
}

/** Applies a step unless it is out of date. Returns the updated call if the gate has more to do with it. */
export function takeStep(
  partition: Partition,
  { call: known, move, entries }: CallStep,
  arrivedAt: number,
): CallNotice | undefined {
  const { calls, env } = partition;
  const actor = actorOf(partition, known, arrivedAt);
  if (actor && move.to === 'awaiting') partition.delivery.turns.save(actor);
  const stored = calls.get(known.id);
  const ends = move.to === 'done' || move.to === 'failed';
  if (stored === undefined || stored.version !== known.version) {
    // The call was cancelled while the tool ran. What the tool did is still part of the trail.
    if (known.phase === 'started')
      for (const entry of entries.filter(({ kind }) => kind === 'result')) calls.record({ ...known, input: '' }, entry);
    return undefined;
  }
  if (stored.closing && move.to === 'awaiting') {
    calls.cancel(stored.id, true);
    return undefined;
  }
  if (!actor || (!conductOf(actor).startsCalls && !stored.closing && !ends && move.to !== 'ready')) return undefined;
  // Another call of this actor has started since the policy was asked, and may have used up a limit.
  if (move.to === 'started' && (calls.recentOf(stored).at(-1)?.id ?? move.latestCall) !== move.latestCall) {
    return calls.noticeOf({ ...stored, checked: known.checked, trace: known.trace });
  }
  const call = {
    ...stored,
    checked: known.checked,
    shown: known.shown,
    trace: known.trace,
    span: undefined,
    version: stored.version + 1,
    since: env.time,
  };
  for (const entry of entries) calls.record(call, entry);
  switch (move.to) {
    case 'awaiting':
      awaitApproval(partition, actor, call, move, arrivedAt);
      return undefined;
    case 'started':
      calls.noteStarted(call);
      return moved(partition, { ...call, phase: 'started', attempts: call.attempts + 1 });
    case 'ready':
      return moved(partition, { ...call, phase: 'ready' });
    default: {
      const slow = env.time - stored.since >= SLOW_CALL_MS;
      if (slow) partition.delivery.resumed++;
      const outcome =
        move.to === 'done'
          ? { output: decodeValue(move.output) }
          : move.thrown
            ? { thrown: move.thrown }
            : { error: toolError(move.code, move.message, call.tool, call.id) };
      calls.remove(call.id);
      const cause = { hops: slow ? 0 : call.hops, trace: move.trace ?? call.trace, origin: call.event };
      partition.schedule.hear(actor, { call: call.id, ...outcome }, cause, arrivedAt);
      return undefined;
    }
  }
}

/** Gives the actor what its call has sent. Signals from a stopped call, or from an earlier attempt, are dropped. */
export function takeSignals(
  partition: Partition,
  { call: known, signals, received }: CallSignals,
  arrivedAt: number,
): void {
  const { env, calls, deadLetters, delivery, schedule } = partition;
  const actor = actorOf(partition, known, arrivedAt);
  const call = calls.get(known.id);
  if (!actor || call?.attempts !== known.attempts) return;
  calls.received(call, received);
  if (signals.length === 0) return;
  // Signals start new work, as an event from outside does, and `idle` learns that from these counters.
  env.arrivals++;
  delivery.resumed++;
  const lasting = actor.calls?.some((each) => each.id === call.id && each.lasting);
  const cause = lasting ? { hops: 0, origin: call.event } : { hops: call.hops, trace: call.trace, origin: call.event };
  for (const signal of signals) {
    const reason = conductOf(actor).results === 'hold' && delivery.whyFull(actor);
    if (!reason) {
      schedule.hear(actor, { call: call.id, ...signal }, cause, arrivedAt);
    } else if ('sent' in signal) {
      const member = typeof signal.to === 'number' ? signal.to : undefined;
      const about = { agent: call.agent, key: call.key, event: decodeValue<object>(signal.sent), member };
      env.counts.unforeseen++;
      env.counts.reached++;
      deadLetters.add({ stage: 'timer', code: 'LIMIT_EXCEEDED', reason, ...about });
    }
  }
}

function moved({ calls }: Partition, call: CallRecord): CallNotice {
  calls.put(call);
  return calls.noticeOf(call);
}

function awaitApproval(
  partition: Partition,
  actor: Actor,
  before: CallRecord,
  move: Move & { to: 'awaiting' },
  arrivedAt: number,
): void {
  const { calls, env, actors, outbox } = partition;
  const expiresAt = Math.min(env.time + move.expiresInMs, LATEST_DATE_MS);
  const call: CallRecord = {
    ...before,
    phase: 'awaiting',
    approval: { reason: move.reason, requestedAt: env.time, expiresAt },
  };
  calls.put(call);
  // The expiry is one of the actor's own timers, so that it is ordered with the actor's events.
  actor.timers = [...(actor.timers ?? []), { id: call.id, at: expiresAt, call: call.id, approval: true }];
  actors.save(actor);
  actors.wakeBy(actor, expiresAt);
  const data = approvalOf(call);
  const { trace, hops } = call;
  outbox.add({
    ...announcement(env, 'approval.requested', actor.id, toJsonValue(data, 'approval') as object, hops),
    trace,
  });
  const event = {
    specversion: '1.0',
    id: call.id,
    source: '/callboard',
    type: APPROVAL_PENDING,
    time: data.requestedAt,
    data,
  };
  partition.schedule.hear(actor, { call: call.id, pending: event }, { hops, trace, origin: call.event }, arrivedAt);
}

export function noApproval(id: unknown): CallboardError {
  return new CallboardError(
    'NOT_FOUND',
    `no call ${quote(id)} waits for approval. It may have been decided, have expired, or been cancelled.`,
  );
}

export function decideApproval(partition: Partition, id: string, { approve, by, reason }: ApprovalDecision): void {
  const { calls, env, actors } = partition;
  const found = calls.get(id);
  const actor = found && actorOf(partition, found, env.time);
  if (actor) partition.delivery.turns.save(actor);
  const waiting = calls.get(id);
  if (!actor || waiting?.phase !== 'awaiting' || waiting.approval!.expiresAt <= env.time) throw noApproval(id);
  const approval = { ...waiting.approval!, by, decidedAt: env.time };
  const call: CallRecord = {
    ...waiting,
    phase: 'requested',
    approval,
    hops: 0,
    version: waiting.version + 1,
    since: env.time,
  };
  const outcome = approve ? 'approved' : 'rejected';
  calls.record(call, { kind: 'approval', outcome, reason });
  env.observer.approvalEnded(call, outcome);
  if (!approve) {
    calls.remove(id);
    const error = toolError('REJECTED', `${by} rejected the call${reason ? `: ${reason}` : ''}`, call.tool, id);
    partition.schedule.hear(actor, { call: id, error }, { hops: 0, trace: call.trace, origin: call.event }, env.time);
    return;
  }
  calls.put(call);
  calls.notify(id);
  if (actor.parked !== undefined) return;
  actor.removeTimer(actor.timers?.find((timer) => timer.call === id));
  actors.save(actor);
}
