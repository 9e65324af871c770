import type { CallNotice, StepOutcome } from '../actor/call-record.js';
import type { Counts } from '../actor/counts.js';
import type { PartitionSettings } from '../actor/environment.js';
import type { Gap } from '../agent/gaps.js';
import type { ErrorCode } from '../base/errors.js';
import type { LogLevel } from '../base/log.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { Credentials } from '../identity/credentials.js';
import type { Command } from '../partition/commands.js';
import type { OutputBlock } from '../partition/outbox.js';
import type { Changes } from '../partition/partition.js';
import type { SubscriberRequest } from '../partition/subscriptions.js';
import type { StoredLog } from '../store/store.js';
import type { AgentMeasures, ShardSpan } from '../telemetry/telemetry.js';
import type { Batch } from './batch.js';
import type { Progress } from './host/lane.js';
import type { PurgeRead } from './purge-requests.js';
import type { WatchCommand } from './watch-commands.js';

export interface ShardSettings extends PartitionSettings {
  /** How long a group that nobody waits for may gather. */
  lingerMs: number;
  /** The longest sleep. Deadlines follow the wall clock, which can jump, and runs on while the computer sleeps. */
  maxSleepMs: number;
  passivateAfterMs: number;
  /** How many actors one shard keeps decoded, at most. */
  maxActiveActors: number;
}

export type ShardCommand =
  | Command
  | SubscriberRequest
  /** Answered with `{ output }` when the actor is done, or with nothing once its `waiter` is forgotten. */
  | { op: 'result'; agent: string; key: string; waiter: string }
  | WatchCommand
  | { op: 'forgetWaiter'; waiter: string; key?: string }
  | PurgeRead
  /** It is always sent as a stale read. */
  | { op: 'readUncompacted' }
  /** The host does these itself: the first for a partition's owner, the second on each node. */
  | { op: 'compact' }
  | { op: 'dropStaleCaches' }
  /** The host answers it too, from what its calls are writing. It is always sent as a stale read. */
  | { op: 'readDraft'; actor: string; seen: { id: string; parts: number } | undefined }
  /** The gate's own reads, which are always answered at once. */
  | { op: 'readHistory'; actor: string; whole: boolean }
  | { op: 'readCalls'; ids: string[] }
  /** What an agent's `key` function makes of an event. It is always sent as a stale read. */
  | { op: 'findKey'; agent: string; event: CloudEvent }
  | { op: 'barrier'; waitsForBackoff: boolean; since?: Moment | undefined };

const READS: ReadonlySet<string> = new Set<ShardCommand['op']>([
  'barrier',
  'recoverCalls',
  'readHistory',
  'readCalls',
  'findKey',
  'inspect',
  'history',
  'attachments',
  'readDraft',
  'result',
  'watch',
  'follow',
  'progress',
  'forgetWaiter',
  'awaitPurges',
  'foldPurges',
  'readUncompacted',
  'compact',
  'dropStaleCaches',
  'countActors',
  'listActors',
  'countApprovals',
  'findApproval',
  'countDeadLetters',
  'listApprovals',
  'listAudit',
  'listDeadLetters',
  'listSubscriptions',
]);

/** A durable subscriber's requests travel as reads do, and wait for no input: a backlog of it must not end a lease. */
export const isSubscribers = (command: ShardCommand): command is SubscriberRequest =>
  command.op === 'takeBacklog' || command.op === 'settleBacklog' || command.op === 'leaseSubscription';

/** A read changes nothing, so it is posted straight to the shard and kept in neither a lane nor a stream. */
export const isRead = (command: ShardCommand): boolean => READS.has(command.op) || isSubscribers(command);

/** Whether a read need not wait for the events that were accepted before it. */
export function skipsInput(
  command: ShardCommand,
  agentOf: (name: string) => { retainMs: number } | undefined,
): boolean {
  // No event can change the output of an actor that is kept when it is done.
  if (command.op === 'result') return (agentOf(command.agent)?.retainMs ?? 0) > 0;
  // A watcher's first question has waited.
  if (command.op === 'watch') return command.seen !== undefined;
  if (command.op === 'follow') return command.after !== undefined;
  return command.op === 'progress' || isSubscribers(command);
}

/** A value of one node's `Traffic.moment`. `idle` uses it to ask what has passed that node since. */
export interface Moment {
  node: string;
  moment: number;
}

/** The text of a command's entry. */
export interface CommandRequest {
  id: number;
  command: ShardCommand;
  /** For a command that must not take effect twice, though it may be sent twice. */
  once?: string | undefined;
}

/** A read, as its shard gets it. */
export interface Read {
  id: number;
  partition: number;
  command: ShardCommand;
  /**
   * A fresh read runs once the shard has taken its lane up to `after`. It sees the timers that were due at `time`, and
   * is answered with the next commit. Without `fresh`, the read is answered at once from the last commit.
   */
  fresh: { after: Progress; time: number } | undefined;
}

export type Answer = { id: number } & ({ text: string } | { code: ErrorCode; message: string });

export interface LogLine {
  level: LogLevel;
  fields: Record<string, unknown>;
  message: string;
}

/** The turns since the last group. Nothing in it may take effect until its commits are safe. */
export interface Group extends Changes {
  /** Log lines wait for the commit too, so that a turn that is never committed logs nothing. */
  logs: LogLine[];
  progress: Progress;
  counts: Counts;
  answers: Answer[];
  /** What came of the gate's next steps, in their order. */
  steps: StepOutcome[];
  congested: boolean;
  spans: ShardSpan[];
  measures: AgentMeasures[];
  /** When the group's last entry arrived, or 0 if it has none. */
  lastArrivedAt: number;
  /** The number of actors in memory. */
  active: number;
  /** Each partition's cursor and the number of events in its mailboxes, whether or not it has a commit. */
  partitions: { partition: number; cursor: number; held: number; waiting: Opened['waiting'] }[];
  /** The subjects of the durable subscriptions, if the shard has partition 0. */
  subscribed: readonly string[] | undefined;
  /** The partitions for which this is the last group. */
  closed: number[];
}

export type ToShard =
  /** The partition takes no input before the batch `fromBatch`, from which the host rereads the stream for it. */
  | { type: 'open'; partition: number; log: StoredLog; fromBatch: number }
  | { type: 'close'; partition: number }
  /** Answered once the partitions sent before it are open. Earlier shards committed the lane up to `progress`. */
  | { type: 'ready'; progress: Progress }
  /** Until this, and after `quiesce`, no timer fires. */
  | { type: 'start' }
  | { type: 'quiesce' }
  | { type: 'batch'; batch: Batch }
  /** See `step-text.ts`. */
  | { type: 'steps'; text: string }
  | { type: 'read'; read: Read }
  | { type: 'committed' }
  /** A compaction has given this name to a new file. Only that gets the folds from now on. */
  | { type: 'reopen'; file: string }
  /** It comes before any partition is opened, and again when the system gains a release. */
  | { type: 'gaps'; gaps: readonly Gap[] }
  | { type: 'credentials'; credentials: Credentials }
  /** For a test or a replay, in place of credentials: accept what signatures claim without verifying them. */
  | { type: 'believe'; agentIdPrefix: string }
  /** The partition's outputs up to this number are with their receivers. */
  | { type: 'settle'; partition: number; upTo: number }
  | { type: 'stop' };

/** What a partition has found in its store. */
export interface Opened {
  partition: number;
  /** The number of events in its mailboxes. */
  held: number;
  /** By the label of a gap, the events that wait for other code. */
  waiting: Record<string, number> | undefined;
  /** Its outputs after the number `settled`, and up to `outputs`, need a relay. */
  settled: number;
  outputs: number;
  hasCalls: boolean;
  /** The subjects of its durable subscriptions. */
  subscribed: readonly string[];
}

/** A group that is committed, as the host's side takes it. */
export type CommittedGroup = Omit<Group, 'calls' | 'blocks'> & { calls: CallNotice[]; blocks: OutputBlock[] };

export type FromShard =
  | ({ type: 'opened' } & Opened)
  | { type: 'ready' }
  | { type: 'group'; group: Group }
  /** A timer is due, but may not fire until the shard has every event that was stored before its deadline. */
  | { type: 'timerDue' }
  /** The answer to a stale read. */
  | { type: 'answer'; answer: Answer }
  | ({ type: 'log' } & LogLine)
  | { type: 'stopped' };
