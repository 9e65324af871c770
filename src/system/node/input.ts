import type { Output } from '../../actor/mail.js';
import type { AgentInfo } from '../../agent/release.js';
import type { CallboardError } from '../../base/errors.js';
import type { NodeView } from '../../cluster/node-view.js';
import type { OutputBlock } from '../../partition/outbox.js';
import type { Capacity } from '../../router/admission.js';
import type { RunOptions } from '../../shard/host/commands.js';
import type { SupervisedShard } from '../../shard/host/supervised-shard.js';
import type { CommittedGroup, ShardCommand } from '../../shard/messages.js';

/** The end of an input that a program writes to. A client of a cluster has only this end. */
export interface InputWriter {
  /** Throws if no event can be accepted now. */
  checkAccepting?(): void;
  /** What must have room before the event is submitted. */
  capacityFor(output: Output): Capacity;
  /** Hands on an event from this process. Resolves when it cannot be lost. */
  submit(output: Output): Promise<void>;
  /** Runs a command in a partition, wherever that is, after every event that was accepted before it. */
  run(partition: number, command: ShardCommand, options?: RunOptions): Promise<unknown>;
  /** Makes a durable subscription in every partition, ahead of all later input. Resolves when that cannot be lost. */
  subscribe(command: ShardCommand & { op: 'subscribe' }): Promise<unknown>;
  /** How a durable subscriber's lease is timed, if other processes can have one too. */
  readonly leases?: { leaseMs: number; elapsedMs(): number };
  /** Resolves when the input has stored all that others had already published to it without awaiting a receipt. */
  flush?(): Promise<void>;
  /** Resolves when every other node has heard what this process knows of the releases, and has said how it is. */
  greet?(): Promise<void>;
  /** Stops taking the subjects that none of these agents has. */
  uncapture?(agents: readonly AgentInfo[]): Promise<unknown>;
  /** Has every live node remove the caches that their logs have left behind. */
  dropAllStaleCaches?(): Promise<unknown>;
  /** Why it cannot take events now. */
  problems?(): string[];
  /** Refuses all that is unfinished. */
  close?(): void;
}

/**
 * The way by which events reach a node's partitions: within the process, from core NATS, or through a JetStream stream.
 * The optional members are for an input that the node shares with others, so that its partitions come and go.
 */
export interface Input extends InputWriter {
  /** The partitions that the node has from its start. */
  readonly partitions: readonly number[];
  /** Begins to feed the shards, which are running by now. */
  open?(): Promise<void>;
  /** Takes a partition's committed outputs to their receivers. Resolves when they cannot be lost. */
  deliver(block: OutputBlock): Promise<void>;
  /** Whether no other node can have taken the partition. */
  owns(partition: number): boolean;
  /** The node is stopping: takes in what has already arrived, and then no more. */
  stopIntake?(): Promise<void>;
  /** During a stop: does the work that remains between accepting the last event and making the last commit. */
  finish(): Promise<void>;
  /** A shard's commits have failed for some seconds. */
  stalled?(shard: SupervisedShard, cause: CallboardError): void;
  /** Sees each committed group before the node does, and returns the part of it that may take effect here. */
  committed?(group: CommittedGroup): CommittedGroup;
  /** Resolves when the partition's lane has every event that has been accepted so far. */
  catchUp(partition: number): Promise<unknown>;
  /** A timer is due, and its shard needs a new watermark before it can fire. */
  timerDue?(): void;
  /** Partition 0 has opened here or committed, and these are the subjects of the durable subscriptions. */
  subscribed(subjects: readonly string[]): void;
  /** The node no longer has the partition. */
  released?(partition: number): void;
  /** Resolves when no file has the input that has come so far. `partition` is one of this node's. */
  forgetRead?(partition: number): Promise<void>;
  /** Removes this node's caches that their logs have left behind. */
  dropStaleCaches?(): Promise<void>;
  /** The other live nodes. */
  peers?(): NodeView[];
  /** The messages that the node has yet to read. */
  readonly unread?: number;
  /** Nothing can be committed now, and the input keeps all that was not. So a stop has nothing to wait for. */
  readonly offline?: boolean;
}
