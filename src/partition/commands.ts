import type { Actor } from '../actor/actor.js';
import type { CallRecord, CallStep } from '../actor/call-record.js';
import { type CallSignals, decideApproval, takeSignals, takeStep } from '../actor/call-steps.js';
import { lifeOf } from '../actor/life.js';
import { mailOf } from '../actor/mail.js';
import { markOf } from '../actor/mark.js';
import type { ApprovalDecision } from '../agent/approval.js';
import { checkKey, noActor } from '../agent/keys.js';
import { unknownAgent } from '../agent/load-agents.js';
import { CallboardError, type ErrorCode, quote } from '../base/errors.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { StoredDeadLetter } from './dead-letters.js';
import type { Listing } from './listings.js';
import type { Partition } from './partition.js';
import { inspect, list } from './reading.js';
import { checkSigner } from './signed-mail.js';
import type { SliceRequest } from './slice.js';

/** What the host can ask of a partition. Each is answered after the commit that it is part of. */
export type Command =
  | { op: 'inspect'; agent: string; key: string; details: boolean }
  | { op: 'resume'; agent: string; key: string }
  | { op: 'purge'; agent: string; key: string; caller?: string | undefined }
  | { op: 'compacted'; upTo: string }
  | (Listing & SliceRequest)
  | { op: 'replayDeadLetter'; id: string; force?: boolean | undefined }
  | { op: 'discardDeadLetter'; id: string }
  | { op: 'keepUnsent'; code: ErrorCode; reason: string; json: string; subject?: string }
  | { op: 'stepCall'; step: CallStep }
  /** Adds to the audit trail of a call that has been cancelled. */
  | { op: 'recordCall'; call: CallRecord; entries: string[] }
  | { op: 'recoverCalls' }
  | ({ op: 'signalCall' } & CallSignals)
  | { op: 'decideApproval'; id: string; decision: ApprovalDecision }
  | { op: 'traceAudit'; id: string; traceId: string };

export function runCommand(partition: Partition, command: Command, arrivedAt: number): unknown {
  const { deadLetters, audit } = partition;
  switch (command.op) {
    case 'stepCall':
      return takeStep(partition, command.step, true);
    case 'recordCall':
      return audit.addSteps(command.call, command.entries);
    case 'recoverCalls':
      return partition.recoverCalls();
    case 'signalCall':
      return takeSignals(partition, command, arrivedAt);
    case 'resume':
      return resume(partition, actorOf(partition, command.agent, command.key));
    case 'purge':
      checkKey(command.agent, command.key);
      return partition.purges.begin(command.agent, command.key, command.caller);
    case 'compacted':
      return partition.purges.compacted(command.upTo);
    case 'decideApproval':
      return decideApproval(partition, command.id, command.decision);
    case 'traceAudit':
      return audit.setTraceId(command.id, command.traceId);
    case 'inspect': {
      if (!partition.env.agents.has(command.agent)) return inspect(partition, partition.records, command);
      const actor = actorOf(partition, command.agent, command.key);
      partition.schedule.catchUp(actor, arrivedAt);
      partition.delivery.turns.save(actor);
      partition.mailboxes.store([actor]);
      return inspect(partition, partition.records, command);
    }
    case 'listActors':
    case 'listApprovals':
    case 'listAudit':
    case 'listDeadLetters':
      partition.delivery.turns.saveAll();
      partition.mailboxes.store();
      audit.endBlock();
      return list(partition, partition.records, command);
    case 'replayDeadLetter':
      return replay(partition, command);
    case 'keepUnsent':
      return keepUnsent(partition, command);
    case 'discardDeadLetter':
      if (!deadLetters.get(command.id)) throw noDeadLetter(command.id);
      return deadLetters.remove(command.id);
  }
}

export function actorOf({ env, actors }: Partition, name: string, key: string): Actor {
  const agent = env.agents.get(name);
  if (!agent) throw unknownAgent(name, env.agents.keys());
  checkKey(name, key);
  return actors.get(agent, key);
}

export function noDeadLetter(id: unknown): CallboardError {
  return new CallboardError(
    'NOT_FOUND',
    `there is no dead letter ${quote(id)}. It may have been replayed or discarded.`,
  );
}

function resume({ schedule }: Partition, actor: Actor): void {
  if (!actor.exists && !actor.mailbox) throw noActor(actor.agent.name, actor.key);
  if (actor.parked !== undefined) {
    throw new CallboardError('INCOMPATIBLE_STATE', `the actor is ${actor.parked}. Deploy code that can run it.`);
  }
  schedule.resume(actor);
}

/** Makes a dead letter of an event that NATS refused. If it has a subject, a replay publishes it there. */
function keepUnsent(
  { env, deadLetters, purges }: Partition,
  { code, reason, json, subject }: Command & { op: 'keepUnsent' },
): void {
  if (subject !== undefined && purges.sincePublishing(JSON.parse(json))) return;
  env.counts.unforeseen++;
  env.counts.reached++;
  const raw = { subject, bytes: new TextEncoder().encode(json) };
  deadLetters.add({ stage: subject === undefined ? 'routing' : 'publishing', code, reason, raw });
}

function replay(partition: Partition, { id, force }: Command & { op: 'replayDeadLetter' }): void {
  const { env, deadLetters, outbox, answers } = partition;
  const letter = deadLetters.get(id);
  if (!letter) throw noDeadLetter(id);
  if (letter.code === 'OVERTAKEN' && !force) {
    const problem = `dead letter ${letter.id} was overtaken by a later event, whose effect it could undo`;
    throw new CallboardError('CONFLICT', `${problem}. Discard it, or replay it with \`force\`.`);
  }
  if (letter.stage === 'publishing') {
    const json = new TextDecoder().decode(letter.bytes);
    deadLetters.remove(letter.id);
    outbox.add({ kind: 'event', subject: letter.subject!, key: '', json, hops: 1, natsOnly: true });
    return;
  }
  if (letter.stage === 'routing') {
    if (letter.subject === undefined) {
      const advice = 'Send a corrected event, and discard this one.';
      throw new CallboardError(
        'INVALID_EVENT',
        `dead letter ${letter.id} can never be delivered: ${letter.reason} ${advice}`,
      );
    }
    const { subject, agent, caller, headers = {}, bytes = new Uint8Array() } = letter;
    deadLetters.remove(letter.id);
    outbox.add({
      kind: 'message',
      subject,
      agent,
      headers,
      body: Buffer.from(bytes).toString('base64'),
      hops: 1,
      caller,
    });
    return;
  }
  const actor = actorOf(partition, letter.agent!, letter.key!);
  const event = letter.event!;
  if (letter.stage === 'actor') checkSigner(actor, event.signedBy);
  partition.delivery.turns.save(actor);
  if (letter.stage === 'timer' && !letter.kept) checkInDate(actor, letter);
  deadLetters.remove(letter.id);
  // A replay ends a stop or a backoff. A `failed` actor is resumed only by the dead letter of its kept turn.
  if (letter.kept || lifeOf(actor) !== 'failed') partition.schedule.resume(actor);
  if (letter.kept) return;
  partition.schedule.catchUp(actor, env.time);
  if (letter.stage === 'timer') {
    partition.delivery.own.replay(actor, event, letter.member, letter.id);
    return;
  }
  env.counts.unforeseen++;
  env.counts.reached++;
  const text = encodeValue(event, 'event');
  // The sender was told of the dead letter and no longer waits, so the ask gets a new id and has already expired.
  const replyTo = letter.replyTo && { ...letter.replyTo, call: letter.id, until: env.time };
  if (replyTo?.keptAs) answers.expect(actor, event, replyTo);
  // The replay gets a new mark, because the original mark may be condemned for having killed a shard.
  const mail = mailOf(
    () => decodeValue(text),
    env.time,
    { hops: 0, replyTo, caller: letter.caller },
    markOf(actor.id, 'replay', letter.id),
  );
  partition.offer(actor, event, mail, false);
}

/** Throws if the replay is stale. The event names only a state, which the actor may have left and entered again. */
function checkInDate(actor: Actor, { id, event }: StoredDeadLetter): void {
  const again =
    actor.timers?.some((timer) => timer.id === event!.type && timer.at !== null) ||
    actor.calls?.some(({ child }) => actor.tree!.members.get(child)!.id === event!.actorId);
  const problem = again
    ? 'the actor has since started that timer or call again. Discard it.'
    : (actor.position === undefined || actor.mailbox?.state.failed) && 'its actor is not running.';
  if (problem) throw new CallboardError('INCOMPATIBLE_STATE', `dead letter ${id} is out of date: ${problem}`);
}
