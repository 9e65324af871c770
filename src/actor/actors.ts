import { isDeepStrictEqual } from 'node:util';
import { chatHooksOf } from '../agent/chat-hooks.js';
import { toolName } from '../agent/define-tool.js';
import { actorId, splitActorId } from '../agent/keys.js';
import { messageOf } from '../base/errors.js';
import { encodeValue } from '../event/encode-value.js';
import type { Position } from '../statechart/chart.js';
import type { OtherLogic } from '../statechart/logic.js';
import type { Tree } from '../statechart/tree.js';
import type { Table } from '../store/table.js';
import { Actor, type Call } from './actor.js';
import { type ActorIndex, bucketIn, MAX_BUSY_RECORD_BYTES } from './actor-index.js';
import { decodeActor, encodeActor } from './actor-record.js';
import type { Answers } from './answers.js';
import type { Attachments } from './attachments.js';
import type { AuditTrail } from './audit-record.js';
import { type Bucket, bucketAt, bucketOf } from './bucket.js';
import type { CallRecord } from './call-record.js';
import type { Calls } from './calls.js';
import { systemIdsOf, waitsOf } from './children.js';
import type { Deploys } from './deploy.js';
import type { Environment } from './environment.js';
import type { Expiries } from './expiries.js';
import type { History } from './history.js';
import type { Output } from './mail.js';
import type { Mailboxes } from './mailboxes.js';
import { markOf } from './mark.js';
import { announcement } from './outputs.js';
import type { RecentEvents } from './recent-events.js';
import type { RunningAgent } from './running-agent.js';
import { statusOf } from './status.js';
import { type Upgraded, upgrade } from './upgrade.js';
import type { Wakes } from './wakes.js';

interface PartitionServices {
  env: Environment;
  meta: { deploys?: Deploys };
  index: ActorIndex;
  history: History;
  attachments: Attachments;
  mailboxes: Mailboxes;
  calls: Calls;
  answers: Answers;
  recent: RecentEvents;
  audit: AuditTrail;
  outbox: { add(output: Output): void };
}

type ByAgent = Map<string, Actor>[];

/** Told an actor's output, as `encodeValue` text, when it finishes; or `undefined` when it is purged. */
export type FinishListener = (output: string | undefined) => void;

/** Moves the actors of one partition between their records and memory. */
export class Actors {
  /** How many actors were used since `passivate` was last called, and the size of their records. */
  used = 0;
  usedBytes = 0;
  /** By actor id. Listeners are not stored: if the shard dies, the host repeats the wait on its replacement. */
  readonly listeners = new Map<string, Set<FinishListener>>();
  #used: ByAgent;
  #unused: ByAgent;
  readonly #announcedParked = new Set<string>();

  constructor(
    private readonly table: Table,
    private readonly wakes: Wakes,
    private readonly expiries: Expiries,
    private readonly partition: PartitionServices,
  ) {
    this.#used = this.#none();
    this.#unused = this.#none();
  }

  get inMemory(): number {
    return this.used + this.#unused.reduce((sum, actors) => sum + actors.size, 0);
  }

  get(agent: RunningAgent, key: string): Actor {
    const actor = this.#used[agent.index]!.get(key) ?? this.#activate(agent, key);
    if (actor.doneAt !== undefined && this.hasExpired(agent, actor.doneAt)) this.remove(actor);
    return actor;
  }

  hasExpired({ definition }: RunningAgent, doneAt: number): boolean {
    return doneAt + definition.retainMs <= this.partition.env.time;
  }

  /** `undefined` if its agent is no longer defined. */
  byId(id: string): Actor | undefined {
    const { agent, key } = splitActorId(id);
    const running = this.partition.env.agents.get(agent);
    return running && this.get(running, key);
  }

  /** Drops the actors that were not used since the last call. Every actor must be saved. */
  passivate(): void {
    this.#unused = this.#used;
    this.#used = this.#none();
    this.used = 0;
    this.usedBytes = 0;
    const isLoaded = (id: string): boolean => this.isLoaded(id);
    this.partition.mailboxes.passivate(isLoaded);
    this.partition.index.settle(isLoaded);
  }

  isLoaded(id: string): boolean {
    const { agent, key } = splitActorId(id);
    const index = this.partition.env.agents.get(agent)?.index;
    return index !== undefined && (this.#used[index]!.has(key) || this.#unused[index]!.has(key));
  }

  /** Writes the actor's record and releases its outputs. If that throws, nothing was written. */
  save(actor: Actor): void {
    const { recent, outbox, env } = this.partition;
    const done = actor.position!.done;
    const listeners = done ? this.listeners.get(actor.id) : undefined;
    const output = listeners && encodeValue(actor.output, 'output');
    const calls = actor.requests && this.#changedCalls(actor);
    if (done) actor.doneAt = env.time;
    const kept = !done || actor.agent.definition.retainMs > 0;
    if (kept) {
      const saveRecent = actor.toRemember && recent.prepareSave(actor);
      const text = encodeActor(actor);
      this.table.put(actor.id, text);
      this.usedBytes += text.length - actor.recordBytes;
      actor.recordBytes = actor.agent.recordBytes = text.length;
      saveRecent?.();
      const bucket = bucketAt(actor.position!);
      if (bucket !== actor.recorded || bucket.id !== actor.filed) this.#file(actor, bucket);
    }
    if (actor.outputs) for (const each of actor.outputs) outbox.add(each);
    if (calls || actor.calls !== actor.savedCalls) this.#saveRequests(actor, calls ?? []);
    if (actor.tree?.systemChanged) this.#saveSystemIds(actor, actor.tree);
    this.#clearUnsaved(actor);
    if (actor.timers === undefined && actor.mailbox === undefined) this.setWake(actor, Infinity);
    if (env.watchers.active) env.watchers.saved(actor);
    if (!done) return;
    if (kept) this.expiries.add(actor.agent.name, actor.id);
    else this.remove(actor);
    actor.position = undefined;
    this.listeners.delete(actor.id);
    for (const listener of listeners ?? []) listener(output!);
  }

  /** Removes the actor's state and history, but keeps its mail. The actor must have no unsaved turns. */
  remove(actor: Actor): void {
    this.reset(actor);
    this.partition.history.forget(actor.id);
    if (chatHooksOf(actor.agent.definition)) this.partition.attachments.forget(actor.id);
    this.partition.env.watchers.changed(actor.id);
  }

  /** As `remove`, for an actor that is about to begin again. It keeps its history. */
  reset(actor: Actor): void {
    this.table.delete(actor.id);
    this.partition.recent.forget(actor.id, actor.remembered);
    this.#set(actor, undefined);
    this.#saveRequests(actor, []);
    this.partition.index.move(actor.agent.name, actor.id, actor.filed, undefined, undefined);
    actor.filed = actor.recorded = undefined;
  }

  /** To be called when the actor's mailbox, which holds its status, is stored. */
  noteStatus(actor: Actor): void {
    this.#file(actor, actor.recorded);
    this.partition.env.watchers.changed(actor.id);
  }

  /** Removes a purged actor's record and forgets the actor, without loading it: this code may be unable to. */
  erase(agent: string, key: string): void {
    const id = actorId(agent, key);
    const index = this.partition.env.agents.get(agent)?.index ?? -1;
    this.table.delete(id);
    if (this.#used[index]?.delete(key)) this.used--;
    this.#unused[index]?.delete(key);
    this.#announcedParked.delete(id);
    for (const listener of this.listeners.get(id) ?? []) listener(undefined);
    this.listeners.delete(id);
  }

  /** Upgrades a record to the deployed code without storing it. Throws if the actor would be parked. */
  peek(agent: RunningAgent, key: string, id: string, text: string): Upgraded {
    const { env } = this.partition;
    // `migrate` and the context factory are user code that may never return, so they are watched as a turn is.
    const verdict = env.watch.begin(agent.index, markOf(id, '', 'load'));
    try {
      if (verdict) throw new Error(`in a state that could not be loaded: ${verdict}`);
      return upgrade(agent, key, text, this.partition.meta.deploys![agent.name]!.at, env.settings);
    } finally {
      env.watch.end();
    }
  }

  /**
   * For a read: a stored actor as loading would upgrade it, in a copy that is neither kept nor stored. `undefined` if
   * loading would store no upgrade.
   */
  preview(agent: RunningAgent, key: string): Actor | undefined {
    const id = actorId(agent.name, key);
    const text = this.isLoaded(id) ? undefined : this.table.get(id);
    if (text === undefined) return undefined;
    try {
      const upgraded = this.peek(agent, key, id, text);
      return upgraded.changes && this.copyOf(agent, key, upgraded);
    } catch {
      // Loading parks the actor, and leaves its record as it is.
      return undefined;
    }
  }

  /** An actor with this state that the partition knows nothing of. It must take no turn. */
  copyOf(agent: RunningAgent, key: string, state: Upgraded): Actor {
    const actor = new Actor(agent, key, actorId(agent.name, key));
    this.#set(actor, state);
    return actor;
  }

  /** Undoes every turn since the actor was last saved. */
  revert(actor: Actor): void {
    this.#clearUnsaved(actor);
    this.#load(actor, this.table.get(actor.id));
  }

  setWake(actor: Actor, at: number): void {
    if (at === actor.wakeAt) return;
    actor.wakeAt = at;
    this.wakes.set(actor.id, at);
  }

  /** Makes sure that the actor is woken no later than this. */
  wakeBy(actor: Actor, at: number | null | undefined): void {
    if (typeof at === 'number' && at < actor.wakeAt) this.setWake(actor, at);
  }

  /**
   * The records of the calls that the unsaved turns have made or sent events to. A call that was made and stopped
   * within those turns is left out, and so never runs, unless it was sent events.
   */
  #changedCalls(actor: Actor): CallRecord[] {
    const { calls } = this.partition;
    const [only, second] = actor.requests!;
    if (second === undefined && 'call' in only!) return actor.calls?.at(-1)?.id === only.call.id ? [only.call] : [];
    const isRunning = runningIn(actor.calls);
    const changed = new Map<string, { made?: CallRecord; events: string[] }>();
    for (const request of actor.requests!) {
      if ('call' in request) changed.set(request.call.id, { made: request.call, events: [] });
      if (!('callId' in request)) continue;
      const { callId, event } = request;
      if (!changed.get(callId)?.events.push(event)) changed.set(callId, { events: [event] });
    }
    return [...changed].flatMap(([id, { made, events }]) => {
      const call = isRunning(id) || events.length > 0 ? (made ?? calls.get(id)) : undefined;
      return call && events.length > 0 ? calls.withEvents(call, events) : (call ?? []);
    });
  }

  #saveRequests(actor: Actor, changed: readonly CallRecord[]): void {
    const { calls, audit, answers, attachments } = this.partition;
    const isRunning = runningIn(actor.calls);
    for (const call of changed) calls.put(call);
    // The gate hears of stopped calls before it hears of the calls that replace them.
    for (const { id } of actor.savedCalls ?? []) if (!isRunning(id)) calls.cancel(id);
    for (const { id } of changed) if (!isRunning(id)) calls.cancel(id);
    for (const { id } of changed) calls.notify(id);
    actor.savedCalls = actor.calls;
    for (const request of actor.requests ?? []) {
      if ('call' in request && request.lasting) calls.recovery.putBehind(request.call);
      if ('note' in request) audit.addNote(request.note, request);
      else if ('callId' in request) calls.rankEvent(request.callId);
      else if ('attachment' in request) attachments.set(actor.id, request.attachment, request.text);
      else if ('answered' in request) answers.keep(request.answered, request.outcome, request.hops);
    }
  }

  #saveSystemIds({ calls = [] }: Actor, tree: Tree): void {
    const systemIds = systemIdsOf(tree);
    tree.systemChanged = false;
    for (const { id, child } of calls) {
      if (!(tree.members.get(child)!.logic as OtherLogic).readsSystem) continue;
      this.partition.calls.amend(id, (call) => !isDeepStrictEqual(call.systemIds, systemIds) && { systemIds });
    }
  }

  /** Gives a call the new tool name of its logic. A started promise never runs again, so it keeps the old name. */
  #rename({ agent }: Actor, { id, name, lasting }: Call): void {
    const tool = toolName(agent.name, name!, {});
    this.partition.calls.amend(
      id,
      ({ phase, version }) => (lasting || phase !== 'started') && { tool, version: version + 1 },
    );
  }

  #none(): ByAgent {
    return Array.from(this.partition.env.agents, () => new Map());
  }

  #activate(agent: RunningAgent, key: string): Actor {
    const unused = this.#unused[agent.index]!;
    let actor = unused.get(key);
    if (actor) {
      unused.delete(key);
    } else {
      actor = new Actor(agent, key, actorId(agent.name, key));
      actor.mailbox = this.partition.mailboxes.of(actor.id);
      const text = this.table.get(actor.id);
      // Most actors that are not in memory are new and have no wake, so this saves a second lookup in the store.
      if (text !== undefined || actor.mailbox) actor.wakeAt = this.wakes.of(actor.id);
      this.#load(actor, text);
    }
    this.#used[agent.index]!.set(key, actor);
    this.used++;
    this.usedBytes += actor.recordBytes;
    return actor;
  }

  #load(actor: Actor, text: string | undefined): void {
    actor.recordBytes = text?.length ?? 0;
    this.#set(actor, undefined);
    if (text === undefined) return;
    try {
      const upgraded = this.peek(actor.agent, actor.key, actor.id, text);
      this.#set(actor, upgraded);
      actor.savedCalls = upgraded.changes ? upgraded.storedCalls : upgraded.calls;
      this.#findInIndex(actor, text, upgraded.changes ? undefined : upgraded.position);
      if (upgraded.changes) {
        this.save(actor);
        for (const call of upgraded.renamed ?? []) this.#rename(actor, call);
        this.wakeBy(actor, actor.nextTimer?.at);
      }
    } catch (error) {
      this.#set(actor, undefined);
      actor.started = decodeActor(text)[3]?.started;
      this.#findInIndex(actor, this.table.get(actor.id) ?? text, undefined);
      this.#park(actor, messageOf(error));
    }
    this.#file(actor, actor.recorded);
  }

  /** Puts a stored actor in the index's bucket for its state and status. `recorded` is the one that its record tells. */
  #file(actor: Actor, recorded: Bucket | undefined): void {
    if (recorded === undefined) return;
    const status = statusOf(actor.parked !== undefined, recorded.status === 'done', actor.mailbox?.state);
    const bucket = status === recorded.status ? recorded : bucketOf(status, recorded.value);
    if (bucket.id !== actor.filed || recorded.id !== actor.recorded?.id) {
      const moves = actor.recordBytes <= MAX_BUSY_RECORD_BYTES ? ++actor.moves : undefined;
      this.partition.index.move(actor.agent.name, actor.id, actor.filed, bucket, recorded, moves);
    }
    actor.recorded = recorded;
    actor.filed = bucket.id;
  }

  /** `position` is the one in the record, if that is at hand. */
  #findInIndex(actor: Actor, text: string, position: Position | undefined): void {
    actor.recorded = position ? bucketAt(position) : bucketIn(decodeActor(text));
    actor.filed = this.partition.index.find(actor.id, actor.recorded);
  }

  #park(actor: Actor, reason: string): void {
    const { env, outbox } = this.partition;
    actor.parked = reason;
    if (this.#announcedParked.has(actor.id)) return;
    if (this.#announcedParked.size >= 10_000) this.#announcedParked.clear();
    this.#announcedParked.add(actor.id);
    const data = { agent: actor.agent.name, key: actor.key, reason: `the actor is ${reason}` };
    env.logger.error(data, 'parked an actor that this code cannot run; its state and mail are kept');
    outbox.add(announcement(env, 'actor.parked', actor.id, data, 1));
  }

  #set(actor: Actor, state: Upgraded | undefined): void {
    actor.position = state?.position;
    actor.context = state?.context;
    actor.timers = state?.timers;
    actor.calls = state?.calls;
    actor.tree = state?.tree;
    actor.waits = state && waitsOf(actor);
    actor.asks = state?.asks;
    actor.started = state?.started;
    actor.cronAt = state?.cronAt;
    actor.doneAt = state?.doneAt;
    actor.output = state?.output;
    actor.remembered = state?.remembered;
    actor.recent = undefined;
  }

  #clearUnsaved(actor: Actor): void {
    actor.journal = undefined;
    actor.journalIgnored = 0;
    actor.outputs = undefined;
    actor.requests = undefined;
    actor.toRemember = undefined;
  }
}

function runningIn(calls: readonly Call[] = []): (id: string) => boolean {
  const ids = calls.length > 1 ? new Set(calls.map(({ id }) => id)) : undefined;
  return (id) => (ids ? ids.has(id) : calls[0]?.id === id);
}
