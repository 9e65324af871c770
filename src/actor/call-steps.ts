import { APPROVAL_GRANTED, APPROVAL_PENDING, type ApprovalDecision } from '../agent/approval.js';
import { LATEST_DATE_MS, rfc3339 } from '../base/clock.js';
import { CallboardError, quote } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { toJsonValue } from '../event/encode-value.js';
import type { Actor } from './actor.js';
import type { PastCall } from './call-history.js';
import {
  advance,
  approvalOf,
  type CallRecord,
  type CallStep,
  consentOf,
  errorOf,
  isNoted,
  type Move,
  mayHaveActed,
  type StepOutcome,
  textOf,
  withPublicReason,
} from './call-record.js';
import type { Delivery } from './delivery.js';
import { conductOf } from './life.js';
import { type Mail, mailOf, type News, type Signal } from './mail.js';
import { markOf } from './mark.js';
import { announcement } from './outputs.js';
import type { PartitionServices } from './partition-services.js';
import type { Schedule } from './schedule.js';

interface Partition extends PartitionServices {
  delivery: Delivery;
  schedule: Schedule;
  take(actor: Actor, event: CloudEvent, mail: Mail): void;
}

type CallNames = Pick<CallRecord, 'id' | 'agent' | 'key'>;

/** What a running call has sent to its actor since its last report. */
export interface CallSignals {
  call: CallNames & Pick<CallRecord, 'attempts'>;
  /** `mail` is an event from a tool's `context.send`, which the actor takes as it does any other. */
  signals: (Signal | { mail: string })[];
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

/** Applies a step unless it is out of date. `inOrder` says that it came behind every event that arrived before it. */
export function takeStep(partition: Partition, step: CallStep, inOrder = false): StepOutcome {
  const { calls, env, actors } = partition;
  const { id, move, entries } = step;
  const found = calls.get(id);
  if (found === undefined || partition.purges.since(found)) return 'refused';
  const running = env.agents.get(found.agent);
  // An overdue timer goes before the step, and the events that came before its deadline go before the timer.
  const deadline = running && actors.get(running, found.key).nextTimer?.at;
  if (!inOrder && (deadline ?? Infinity) <= step.at) return 'later';
  // A result that has passed input must not seem to come after a timer of no delay, which would then pass that input too.
  const arrivedAt = inOrder ? step.at : step.at - 1;
  const actor = actorOf(partition, found, arrivedAt);
  if (actor && move.to === 'awaiting') partition.delivery.turns.save(actor);
  const call = calls.get(id);
  // Code that cannot run the actor may also lack the tool, and must not fail the call for that.
  if (!actor || actor.parked !== undefined || call?.version !== step.version) return 'refused';
  if (call.closing && move.to === 'awaiting') {
    calls.cancel(id, true);
    return 'refused';
  }
  const begins = move.to === 'started' || move.to === 'awaiting';
  if (begins && !conductOf(actor).startsCalls && !call.closing) return 'refused';
  // Another call of this actor has started since the policy was asked, and may have used up a limit.
  if (move.to === 'started' && !calls.history.add(actor.id, move.seen, pastCallOf(call, step, move.whole))) {
    return { recent: calls.history.read(actor.id, false) };
  }
  const slow = env.time - call.since >= SLOW_CALL_MS;
  advance(call, step);
  if (entries.length > 0) partition.audit.addSteps(call, entries);
  if (move.to === 'awaiting') awaitApproval(partition, actor, call, move, arrivedAt);
  else if (move.to === 'started' || move.to === 'ready') calls.put(call);
  else {
    if (slow) partition.delivery.resumed++;
    calls.remove(id);
    const cause = {
      hops: slow ? 0 : call.hops,
      trace: move.trace ?? call.trace,
      origin: call.event,
      acceptedAt: step.at,
    };
    partition.schedule.hear(actor, newsOf(id, move), cause, arrivedAt);
  }
  return 'taken';
}

function pastCallOf(call: CallRecord, step: CallStep, whole: string | undefined): PastCall | undefined {
  if (isNoted(call, step.at)) return undefined;
  const input = textOf(whole ?? step.shownAs ?? call.shownAs, {
    input: call.input,
    checked: call.checked ?? step.checked,
  });
  return [call.tool, step.at, input!];
}

function newsOf(call: string, move: Move & { to: 'done' | 'failed' }): News {
  if (move.to === 'done') return { call, output: decodeValue(move.output) };
  return move.thrown ? { call, thrown: move.thrown } : { call, error: move.error };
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
    if ('mail' in signal) {
      const read = (): CloudEvent => decodeValue(signal.mail);
      env.counts.unforeseen++;
      env.counts.reached++;
      const mail = mailOf(read, arrivedAt, { ...cause, caller: call.caller }, markOf(actor.id, '', read().id));
      partition.take(actor, read(), mail);
      continue;
    }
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

function awaitApproval(
  partition: Partition,
  actor: Actor,
  call: CallRecord,
  move: Move & { to: 'awaiting' },
  arrivedAt: number,
): void {
  const { calls, env, actors, outbox } = partition;
  const expiresAt = Math.min(env.time + move.expiresInMs, LATEST_DATE_MS);
  const { approver, reason, publicReason } = move;
  const earlier = consentOf(call, approver === 'caller' ? 'operator' : 'caller');
  call.approval = { approver, reason, publicReason, requestedAt: env.time, expiresAt, earlier };
  calls.put(call);
  // If the call's first request was approved while its actor was parked, that request's timer is still set.
  if (earlier) actor.removeTimer(actor.timers?.find((timer) => timer.call === call.id));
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
  tellMachine(partition, actor, call, APPROVAL_PENDING, data, arrivedAt);
}

/** Tells a call's machine that the call waits, or has been approved. Each such event of one call has its own id. */
function tellMachine(
  { env, schedule }: Partition,
  actor: Actor,
  { id: call, approval, hops, trace, event: origin }: CallRecord,
  type: typeof APPROVAL_PENDING | typeof APPROVAL_GRANTED,
  data: object,
  arrivedAt: number,
): void {
  const id = `${call}${approval!.earlier ? '.2' : ''}${type === APPROVAL_GRANTED ? '.granted' : ''}`;
  const event = { specversion: '1.0', id, source: '/callboard', type, time: rfc3339(env.time), data };
  schedule.hear(actor, { call, pending: event }, { hops, trace, origin }, arrivedAt);
}

export function noApproval(id: unknown): CallboardError {
  return new CallboardError(
    'NOT_FOUND',
    `no call ${quote(id)} waits for approval. It may have been decided, have expired, or been cancelled.`,
  );
}

/** Whether the decision is that of a caller who was asked to confirm. Throws if it is not this person's to make. */
function isCallers({ id, caller, approval }: CallRecord, { approve, by, approver }: ApprovalDecision): boolean {
  const asksCaller = approval!.approver === 'caller';
  if (asksCaller && by === caller) return true;
  // A caller must not learn that somebody else's call exists.
  if (approver === 'caller') throw noApproval(id);
  if (!asksCaller || !approve) return false;
  const problem = `the call ${quote(id)} waits for its caller, ${quote(caller)}, to confirm it, so ${quote(by)} cannot approve it`;
  throw new CallboardError('CONFLICT', `${problem}. Leave it to the caller, or reject it.`);
}

export function decideApproval(partition: Partition, id: string, decision: ApprovalDecision): void {
  const { calls, env, actors } = partition;
  const { approve, by, reason } = decision;
  const found = calls.get(id);
  const actor = found && actorOf(partition, found, env.time);
  if (actor) partition.delivery.turns.save(actor);
  const waiting = calls.get(id);
  if (!actor || waiting?.phase !== 'awaiting' || waiting.approval!.expiresAt <= env.time) throw noApproval(id);
  const byCaller = isCallers(waiting, decision);
  const call: CallRecord = {
    ...waiting,
    phase: 'requested',
    // An operator who rejects a call that waits for its caller is recorded as an operator.
    approval: { ...waiting.approval!, approver: byCaller ? 'caller' : undefined, by, decidedAt: env.time },
    hops: 0,
    version: waiting.version + 1,
    since: env.time,
  };
  const outcome = approve ? 'approved' : 'rejected';
  calls.record(call, { kind: 'approval', outcome, reason });
  env.observer.approvalEnded(call, outcome);
  if (!approve) {
    calls.remove(id);
    const why = reason ? `: ${reason}` : '';
    const rejected = errorOf(call, mayHaveActed(actor, call), 'REJECTED', `${by} rejected the call${why}`);
    const error = withPublicReason(rejected, byCaller ? `the person declined${why}` : undefined);
    partition.schedule.hear(actor, { call: id, error }, { hops: 0, trace: call.trace, origin: call.event }, env.time);
    return;
  }
  calls.put(call);
  calls.notify(id);
  if (actor.parked === undefined) {
    actor.removeTimer(actor.timers?.find((timer) => timer.call === id));
    actors.save(actor);
  }
  tellMachine(partition, actor, call, APPROVAL_GRANTED, { id }, env.time);
}
