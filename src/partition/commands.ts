import type { Actor } from '../actor/actor.js';
import type { Act, EarlierAct } from '../actor/audit-record.js';
import type { CallRecord, CallStep } from '../actor/call-record.js';
import { type CallSignals, decideApproval, takeSignals, takeStep } from '../actor/call-steps.js';
import type { RunningAgent } from '../actor/running-agent.js';
import type { ApprovalDecision } from '../agent/approval.js';
import type { AttachmentQuery } from '../agent/chat-hooks.js';
import { checkKey, noActor } from '../agent/keys.js';
import { unknownAgent } from '../agent/load-agents.js';
import { CallboardError, type ErrorCode } from '../base/errors.js';
import { acceptBroadcast, type BroadcastCommand } from './accept-broadcast.js';
import { actOnLetter, type BulkStep, type LetterAct, takeBulkStep } from './letter-acts.js';
import type { Listing } from './listings.js';
import type { Partition } from './partition.js';
import type { Folded } from './purge/purges.js';
import { attachments, catchUp, count, history, inspect, list, upToDate } from './reading.js';
import type { SliceRequest } from './slice.js';

/** What the host can ask of a partition. Each is answered after the commit that it is part of. */
export type Command =
  | { op: 'inspect'; agent: string; key: string; details: boolean }
  | { op: 'resume'; agent: string; key: string; caller?: string | undefined }
  | { op: 'purge'; agent: string; key: string; caller?: string | undefined }
  | ({ op: 'compacted' } & Folded)
  | { op: 'history'; agent: string; key: string; limit?: number | undefined; before?: number | undefined }
  | ({ op: 'attachments'; agent: string; key: string } & AttachmentQuery)
  | { op: 'countActors'; agent: string | undefined }
  | (Listing & SliceRequest)
  | LetterAct
  | BulkStep
  | { op: 'recordAct'; act: Act }
  | { op: 'recordReleaseActs'; acts: EarlierAct[] }
  | { op: 'keepUnsent'; code: ErrorCode; reason: string; json: string; subject?: string }
  | { op: 'subscribe'; name: string; subject: string; maxBytes: number }
  | { op: 'removeSubscription'; name: string; act?: Pick<Act, 'caller' | 'input'> }
  | { op: 'listSubscriptions' }
  | { op: 'stepCall'; step: CallStep }
  /** Adds to the audit trail of a call that has been cancelled. */
  | { op: 'recordCall'; call: CallRecord; entries: string[] }
  | { op: 'recoverCalls' }
  | BroadcastCommand
  | ({ op: 'signalCall' } & CallSignals)
  | { op: 'decideApproval'; id: string; decision: ApprovalDecision }
  | { op: 'traceAudit'; id: string; traceId: string };

export function runCommand(partition: Partition, command: Command, arrivedAt: number): unknown {
  const { audit } = partition;
  switch (command.op) {
    case 'stepCall':
      return takeStep(partition, command.step, true);
    case 'recordCall':
      return audit.addSteps(command.call, command.entries);
    case 'broadcast':
      return acceptBroadcast(partition, command, arrivedAt);
    case 'recoverCalls':
      return partition.recoverCalls();
    case 'signalCall':
      return takeSignals(partition, command, arrivedAt);
    case 'resume':
      resume(partition, actorOf(partition, command.agent, command.key));
      return audit.addAct({ act: 'resume', caller: command.caller, agent: command.agent, key: command.key });
    case 'recordAct':
      return audit.addAct(command.act);
    case 'recordReleaseActs':
      return audit.addReleaseActs(command.acts);
    case 'purge':
      checkKey(command.agent, command.key);
      return partition.purges.begin(command.agent, command.key, command.caller);
    case 'compacted':
      return partition.purges.compacted(command);
    case 'decideApproval':
      return decideApproval(partition, command.id, command.decision);
    case 'traceAudit':
      return audit.setTraceId(command.id, command.traceId);
    case 'inspect':
      return inspect(partition, catchUp(partition, command, arrivedAt), command);
    case 'history':
      return history(partition, catchUp(partition, command, arrivedAt), command);
    case 'attachments':
      return attachments(catchUp(partition, command, arrivedAt), command);
    case 'countActors':
      return count(partition, upToDate(partition), command.agent);
    case 'listActors':
    case 'countApprovals':
    case 'findApproval':
    case 'countDeadLetters':
    case 'listApprovals':
    case 'listAudit':
    case 'listDeadLetters':
      return list(partition, upToDate(partition), command);
    case 'replayDeadLetter':
    case 'discardDeadLetter':
      return actOnLetter(partition, command);
    case 'actOnDeadLetters':
      return takeBulkStep(partition, command);
    case 'subscribe':
      upToDate(partition);
      return partition.subscriptions.subscribe(command.name, command.subject, command.maxBytes);
    case 'removeSubscription':
      partition.removeSubscription(command.name);
      return command.act && audit.addAct({ act: 'removeSubscription', ...command.act });
    case 'listSubscriptions':
      upToDate(partition);
      return partition.subscriptions.list();
    case 'keepUnsent':
      return keepUnsent(partition, command);
  }
}

/** Throws if the name and the key can be no actor's. */
export function agentFor({ env }: Partition, name: string, key: string): RunningAgent {
  const agent = env.agents.get(name);
  if (!agent) throw unknownAgent(name, env.agents.keys());
  checkKey(name, key);
  return agent;
}

export function actorOf(partition: Partition, name: string, key: string): Actor {
  const actor = partition.actors.get(agentFor(partition, name, key), key);
  partition.broadcasts.reach(actor);
  return actor;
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
