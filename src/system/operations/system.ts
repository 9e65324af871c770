import type { AnyStateMachine, ContextFrom, InputFrom, OutputFrom, StateValue, StateValueFrom } from 'xstate';
import type { input, ZodType } from 'zod';
import type { AuditRecord } from '../../actor/audit-record.js';
import type { ActorStatus } from '../../actor/status.js';
import type { HistoryEntry, TurnView } from '../../actor/turn-view.js';
import type { ActorSummary, ActorView, Applied } from '../../actor/view.js';
import type { EventSchemas, InputsOf, PlainInputsOf } from '../../agent/agent-types.js';
import type { Approval, ApprovalDecision } from '../../agent/approval.js';
import type { AttachmentPage, AttachmentQuery, DraftPart } from '../../agent/chat-hooks.js';
import type { Agent } from '../../agent/define-agent.js';
import type { Manifest } from '../../agent/manifest.js';
import type { PlainEvent } from '../../agent/plain.js';
import type { ReplyFrom } from '../../agent/recipient.js';
import type { BroadcastFilter } from '../../agent/turn-scope.js';
import type { NodeView } from '../../cluster/node-view.js';
import type { EventInput } from '../../event/cloud-event.js';
import type { AuditFilter } from '../../partition/audit-search.js';
import type { DeadLetter } from '../../partition/dead-letters.js';
import type { ActorFilter } from '../../partition/find-actors.js';
import type { SubscriptionFailure } from '../../partition/subscription-records.js';
import type { Stats } from '../../shard/host/stats.js';
import type { SubscribeOptions } from '../durable/durable-subscribers.js';
import type { EventHandler } from '../node/subscriber.js';
import type {
  ApprovalOutcome,
  ApprovalsOptions,
  BulkOptions,
  BulkResult,
  DeadLetterCount,
  DeadLetterFilter,
  SearchOptions,
} from './record-types.js';
import type { ReleasesView, ReleaseView } from './release-view.js';

/** The type of an agents module that nothing is known about. */
export type AnyAgents = Record<string, Agent>;

type AgentsIn<Module> = Extract<Module[keyof Module], { name: string; machine: AnyStateMachine; events: EventSchemas }>;

export type AgentName<Module> = AgentsIn<Module>['name'];

type Named<Module, Name> = string extends AgentName<Module> ? Agent : Extract<AgentsIn<Module>, { name: Name }>;

type MachineOf<Module, Name> = Named<Module, Name>['machine'];

// A union, and not one conditional type: only so does TypeScript let a typed system pass for a `System`.
export type EventFor<Module, Name> =
  | InputsOf<Named<Module, Name> extends { plain: true } ? Record<never, never> : Named<Module, Name>['events']>
  | PlainEventFor<Module, Name>;

type PlainEventFor<Module, Name> =
  string extends AgentName<Module>
    ? PlainEvent | { type: string }
    : Named<Module, Name> extends { plain: true }
      ? PlainInputsOf<MachineOf<Module, Name>, Named<Module, Name>['events']>
      : never;

/** Has TypeScript infer an event's type, and then is `never`, so that it changes nothing about how the event is checked. */
type Infer<Type> = [Type] extends [never] ? { type: Type } : never;

export type ReplyFor<Module, Name, Type> =
  string extends AgentName<Module> ? unknown : ReplyFrom<Named<Module, Name>, Type>;

export type InputFor<Module, Name> =
  string extends AgentName<Module>
    ? unknown
    : Named<Module, Name> extends { input: infer Schema extends ZodType }
      ? input<Schema>
      : InputFrom<MachineOf<Module, Name>>;

export type OutputFor<Module, Name> = string extends AgentName<Module> ? unknown : OutputFrom<MachineOf<Module, Name>>;

/** The input may be left out if the machine takes `undefined`, or the `{ key }` that stands in for it. */
type StartArguments<Input> = undefined extends Input
  ? [options?: StartOptions<Input>]
  : { key: string } extends Input
    ? [options?: StartOptions<Input>]
    : [options: StartOptions<Input> & { input: Input }];

export type ViewOf<Module, Name> =
  string extends AgentName<Module>
    ? ActorView<StateValue, Record<string, unknown>>
    : ActorView<StateValueFrom<MachineOf<Module, Name>>, ContextFrom<MachineOf<Module, Name>>, OutputFor<Module, Name>>;

/** A row of `actors`, which has its agent's types if the search names the agent. */
type SummaryOf<Module, Name> = [Name] extends [never]
  ? ActorSummary
  : Omit<ActorSummary, 'value' | 'context'> & Pick<ViewOf<Module, Name>, 'value' | 'context'>;

// A method's parameter is compared both ways, which lets a typed system pass for a `System`.
type Predicate<View> = { test(snapshot: View): unknown }['test'];

/** The options of `system.send` and `system.publish`. */
export interface SendOptions {
  /** The event's id, such as a client's idempotency key. A repeat of it is dropped, and a repeated ask gets the first answer. */
  id?: string | undefined;
  /** Who asks for this, for the policy and the tools of the calls that it leads to. Your program vouches for it. */
  caller?: string | undefined;
  /** Gives up waiting for room. If the call rejects with its reason, the event was not accepted. */
  signal?: AbortSignal | undefined;
}

/** The options of `system.ask`. */
export interface AskOptions extends SendOptions {
  /** By default 30 seconds. */
  timeoutMs?: number | undefined;
}

/** The options of `system.broadcast`. */
export interface BroadcastOptions extends BroadcastFilter, Omit<SendOptions, 'signal'> {}

/** The options of `system.start`. */
export interface StartOptions<Input = unknown> extends Omit<AskOptions, 'id'> {
  /** The machine's input. Without it, the machine gets `{ key }`. */
  input?: Input;
}

/** The options of `system.result` and `system.waitFor`. */
export interface ResultOptions {
  /** By default it waits for as long as the actor takes. */
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
}

/** The options of an operator's act, such as `system.resume`. */
export interface ActOptions {
  /** Who does it, for the audit trail. Your program vouches for it. */
  caller?: string | undefined;
}

/** How fresh a read must be. By default it reflects every event that was accepted before it, and so waits for them. */
export interface ReadOptions {
  /** Answers at once from the last commit, however many events are waiting. */
  stale?: boolean | undefined;
}

/** The options of `system.inspect`. */
export interface InspectOptions extends ReadOptions {
  /** Adds timers, calls and mail. */
  details?: boolean | undefined;
}

/**
 * One page of dead letters, approvals or audit records. A page ends at 32 MiB, so it may be short though there is more: only
 * an empty one is the end.
 */
export interface ListOptions extends ReadOptions {
  /** By default 1,000. `Infinity` gathers the whole list in this process's memory, whatever its size. */
  limit?: number | undefined;
  /** The `id` of the last item of the page before. */
  after?: string | undefined;
  /** Gives up a long search. */
  signal?: AbortSignal | undefined;
}

/** The options of `system.watch` and `system.turns`. */
export interface WatchOptions {
  /** Ends the iteration, without an error. */
  signal?: AbortSignal | undefined;
}

/** One page of an actor's history. */
export interface HistoryOptions extends ReadOptions {
  /** By default all. A page also ends at 4 MiB, so only an empty one is the end. */
  limit?: number | undefined;
  /** The `number` of the last entry of the page before. */
  before?: number | undefined;
}

/** How many actors there are. A state or a tag with none is left out. */
export interface ActorCounts {
  total: number;
  /** By dotted path. An actor in `open.alarmed` is also counted in `open`. */
  states: Record<string, number>;
  statuses: Record<ActorStatus, number>;
  tags: Record<string, number>;
}

/** One page of actors. An actor must match every field that is given. */
export interface ActorsOptions<Name extends string = string> extends ListOptions, ActorFilter {
  agent?: Name | undefined;
  /** The `key` of the last row of the page before. Without `agent`, its agent and key, as `door/lobby`. */
  after?: string | undefined;
}

/** Which audit records to list. A record must match every field that is given. */
export interface AuditOptions extends ListOptions, Omit<AuditFilter, 'since' | 'until' | 'kinds' | 'outcomes'> {
  /** One kind, or several: as an array, or with commas. */
  kind?: AuditRecord['kind'] | `${AuditRecord['kind']},${string}` | readonly AuditRecord['kind'][] | undefined;
  outcome?: string | readonly string[] | undefined;
  since?: Date | string | undefined;
  until?: Date | string | undefined;
  /** Newest first. */
  newest?: boolean | undefined;
}

/** A durable subscription. */
export interface SubscriptionView {
  name: string;
  subject: string;
  /** The events that wait for its handler, and their size. */
  backlog: number;
  bytes: number;
  /** The events that were not kept, because the backlog was full. */
  missed: number;
  /** The id of the node or client whose handler gets the events, if one does. */
  subscriber?: string;
  /** Set from when the handler throws until it next succeeds. */
  failure?: SubscriptionFailure;
}

export interface Readiness {
  /** It can take events and commit them. */
  ready: boolean;
  /** Why not. */
  problems: string[];
}

/** A running system. Give `createSystem` the type of the agents module, and names, events and contexts are typed. */
export interface System<Module = AnyAgents> {
  /**
   * Sends an event to one actor. Resolves once it cannot be lost, and waits while the system is full.
   *
   * @example
   * await system.send('door', 'lobby', { type: 'door.requested', data: { badge: 'b1' } });
   */
  send<Name extends AgentName<Module>>(
    agent: Name,
    key: string,
    event: EventFor<Module, Name>,
    options?: SendOptions,
  ): Promise<void>;
  /** As `send`, to every agent that subscribes to the subject, and to NATS if the system has it. */
  publish(subject: string, event: EventInput, options?: SendOptions): Promise<void>;
  /**
   * Sends an event, and resolves with the data of the actor's `reply`. Rejects with `NOT_HANDLED` if no transition takes
   * the event, with its code if it becomes a dead letter, and with `TIMEOUT` if no reply comes.
   */
  ask<Name extends AgentName<Module>, Type extends string = string>(
    agent: Name,
    key: string,
    event: EventFor<Module, Name> | Infer<Type>,
    options?: AskOptions,
  ): Promise<ReplyFor<Module, Name, Type>>;
  /**
   * Sends an event once to each of an agent's running actors that match. Resolves once it cannot be lost or overtaken.
   *
   * @example
   * await system.broadcast('door', { type: 'lock' }, { state: 'open' });
   */
  broadcast<Name extends AgentName<Module>>(
    agent: Name,
    event: EventFor<Module, Name>,
    options?: BroadcastOptions,
  ): Promise<void>;
  /**
   * Sends an event, and resolves after its turn with the actor's state, and whether a transition took the event. Rejects
   * with its code if the event becomes a dead letter. `NOT_STARTED` and `ACTOR_FINISHED` make none.
   *
   * @example
   * const { handled, value } = await system.apply('order', 'o1', { type: 'cancel' });
   */
  apply<Name extends AgentName<Module>>(
    agent: Name,
    key: string,
    event: EventFor<Module, Name>,
    options?: AskOptions,
  ): Promise<Applied<ViewOf<Module, Name>>>;
  /**
   * Starts an actor, and resolves when that is committed. Again with equal input it does nothing; with other input it
   * rejects with `CONFLICT`.
   *
   * @example
   * await system.start('order', 'o1', { input: { items } });
   */
  start<Name extends AgentName<Module>>(
    agent: Name,
    key: string,
    ...options: StartArguments<InputFor<Module, Name>>
  ): Promise<void>;
  /**
   * The machine's `output`, now or when the actor finishes. Rejects with `NOT_FOUND` if there is no such actor.
   *
   * @example
   * const receipt = await system.result('order', 'o1', { timeoutMs: 60_000 });
   */
  result<Name extends AgentName<Module>>(
    agent: Name,
    key: string,
    options?: ResultOptions,
  ): Promise<OutputFor<Module, Name>>;
  /** Tries a failed actor's turn again now, and lets a stopped one go on. `inspect` shows what came of it. */
  resume(agent: AgentName<Module>, key: string, options?: ActOptions): Promise<void>;
  /**
   * Erases an actor, with its timers, mail, calls, history, dead letters and audit records. The trail keeps who purged it.
   * It resolves when no record is left, also if there was none. A later event starts a fresh actor.
   *
   * @example
   * await system.purge('customer', 'ann@example.com', { caller: 'privacy-desk' });
   */
  purge(agent: AgentName<Module>, key: string, options?: ActOptions): Promise<void>;
  /**
   * Resolves when the bytes of every actor that was purged before are gone from the system's files and streams. It writes
   * the store anew while turns go on. The system does this by itself, `compactAfterMs` after a purge.
   */
  compact(): Promise<void>;
  /**
   * Calls the handler for what is published while it listens. With a `durable` name it gets each event at least once and
   * in order, through restarts, in one process at a time. Returns a function that unsubscribes.
   *
   * @example
   * system.subscribe('order.>', (event) => saveToDatabase(event), { durable: 'orders-table' });
   */
  subscribe(subject: string, handler: EventHandler, options?: SubscribeOptions): () => void;
  readonly subscriptions: {
    /** The durable subscriptions, by name. */
    list(options?: ReadOptions): Promise<SubscriptionView[]>;
    /** Deletes one with its backlog. Its subscribers get no more events. Rejects with `NOT_FOUND` if there is none. */
    remove(name: string, options?: ActOptions): Promise<void>;
  };
  /** An actor's committed state, or `undefined` if there is no such actor. */
  inspect<Name extends AgentName<Module>>(
    agent: Name,
    key: string,
    options?: InspectOptions,
  ): Promise<ViewOf<Module, Name> | undefined>;
  /**
   * The first snapshot, from the present one on, that is in the state or meets the condition. Rejects with
   * `ACTOR_FINISHED` if the actor finishes without one.
   *
   * @example
   * await system.waitFor('order', 'o1', 'paid', { timeoutMs: 60_000 });
   */
  waitFor<Name extends AgentName<Module>>(
    agent: Name,
    key: string,
    state: StateValue | Predicate<ViewOf<Module, Name>>,
    options?: ResultOptions,
  ): Promise<ViewOf<Module, Name>>;
  /**
   * An actor's committed snapshots, from the present one until it is done or removed. A slow reader skips to the latest.
   *
   * @example
   * for await (const { value } of system.watch('order', 'o1', { signal })) console.log(value);
   */
  watch<Name extends AgentName<Module>>(
    agent: Name,
    key: string,
    options?: WatchOptions,
  ): AsyncIterableIterator<ViewOf<Module, Name>>;
  /** What an actor does with each event from now on, as it is committed. It needs no `history`. */
  turns(agent: AgentName<Module>, key: string, options?: WatchOptions): AsyncIterableIterator<TurnView>;
  /** The text that a conversation's model is writing, part by part. An orchestrator's `stream` is built on it. */
  drafts(agent: AgentName<Module>, key: string, options?: WatchOptions): AsyncIterableIterator<DraftPart>;
  /** What a conversation stores beside its record. An orchestrator's `transcript` is built on it. */
  attachments(
    agent: AgentName<Module>,
    key: string,
    options?: Partial<AttachmentQuery> & { stale?: boolean | undefined },
  ): Promise<AttachmentPage>;
  /** An actor's latest turns, newest first. Its agent must set `history`. */
  history(agent: AgentName<Module>, key: string, options?: HistoryOptions): Promise<HistoryEntry[]>;
  /**
   * A page of actors, sorted by agent and key. It may be short; only an empty one is the end.
   *
   * @example
   * const page = await system.actors({ agent: 'order', state: 'awaitingPayment', limit: 50, after: lastKey });
   */
  actors<Name extends AgentName<Module> = never>(options?: ActorsOptions<Name>): Promise<SummaryOf<Module, Name>[]>;
  /** The number of actors, of one agent or of all, by state, status and tag. */
  count(options?: ReadOptions & { agent?: AgentName<Module> | undefined }): Promise<ActorCounts>;
  /** Resolves when all that was accepted so far is handled and committed, but for timers and postponed or parked mail. */
  idle(): Promise<void>;
  stats(): Promise<Stats>;
  readiness(): Promise<Readiness>;
  /** The live nodes, each with its shards, partitions and stats. Without JetStream there is one. */
  nodes(): Promise<NodeView[]>;
  /** Each agent's id, subjects, event schemas, enabled tools, channels and statechart, as plain JSON. */
  manifest(): Promise<Manifest>;
  readonly deadLetters: {
    /** Oldest first. */
    list(options?: DeadLetterFilter & ListOptions): Promise<DeadLetter[]>;
    /** How many match, in all and by cause. A group's `agent`, `code` and `type` are a filter for just that group. */
    count(options?: DeadLetterFilter & SearchOptions): Promise<DeadLetterCount>;
    /** Replays each that matches, once, and an actor's in order. One that `replay` would refuse is counted in `left`. */
    replayAll(options?: BulkOptions & { force?: boolean | undefined }): Promise<BulkResult>;
    /** Removes those that match for good. With no filter, that is all of them. */
    discardAll(options?: BulkOptions): Promise<BulkResult>;
    /**
     * Delivers the event again and removes the dead letter, in one commit. If it fails again, there is a new one. An
     * `OVERTAKEN` event could undo a later one, and is refused with `CONFLICT` unless `force` is set.
     */
    replay(id: string, options?: ActOptions & { force?: boolean | undefined }): Promise<void>;
    discard(id: string, options?: ActOptions): Promise<void>;
  };
  readonly approvals: {
    /** The calls that wait for a person, by default oldest first. */
    list(options?: ApprovalsOptions): Promise<Approval[]>;
    count(options?: SearchOptions): Promise<number>;
    /** Who decided what, and how the call then ended. `undefined` if the audit trail knows of no such request. */
    outcome(id: string, options?: SearchOptions): Promise<ApprovalOutcome | undefined>;
    /**
     * Decides once. If the call no longer waits it rejects with `NOT_FOUND`, and says why. After an approval the policy is
     * asked again. A call that waits for its caller can be approved only `by` that caller: anybody else gets `CONFLICT`.
     */
    decide(id: string, decision: ApprovalDecision): Promise<void>;
  };
  readonly audit: {
    /** Oldest first. */
    list(options?: AuditOptions): Promise<AuditRecord[]>;
  };
  readonly releases: {
    /** The versions of the code that have run, and the events that wait for one of them. */
    list(): Promise<ReleasesView>;
    /** Gives the partitions to the previous release, or to `to`, as soon as it has nodes. Resolves with that release. */
    rollback(options?: ActOptions & { to?: string | undefined }): Promise<ReleaseView>;
    /** Gives a release, by its id or label, all the partitions, or a `share` of them from above 0 to 1. */
    promote(release: string, options?: ActOptions & { share?: number | undefined }): Promise<ReleaseView>;
    /**
     * Forgets releases that will not run again, so that no more events are kept for them. If some wait that only these
     * take, it rejects with `CONFLICT`, or with `discard` drops them.
     */
    retire(releases: string[], options?: ActOptions & { discard?: boolean | undefined }): Promise<void>;
  };
  /** Reads the policy's file again now. If that is broken it rejects, and the old policy stays in force. */
  reloadPolicy(options?: ActOptions): Promise<void>;
  /** Finishes what was accepted, commits, and lets the process exit. After `timeoutMs`, by default 30 seconds, it stops anyway. */
  stop(options?: { timeoutMs?: number }): Promise<void>;
}
