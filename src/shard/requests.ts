import type { Actor } from '../actor/actor.js';
import { actorId } from '../agent/keys.js';
import { CallboardError, messageOf } from '../base/errors.js';
import { Queue } from '../base/queue.js';
import { encodeValue } from '../event/encode-value.js';
import { Barrier } from '../partition/barrier.js';
import { actorOf, agentFor, type Command, runCommand } from '../partition/commands.js';
import { needsIndex } from '../partition/find-actors.js';
import type { Listing } from '../partition/listings.js';
import type { Partition } from '../partition/partition.js';
import { uncompactedIn } from '../partition/purge/purges.js';
import {
  attachments,
  catchUp,
  checkAgent,
  count,
  history,
  inspect,
  list,
  previewIfIdle,
} from '../partition/reading.js';
import type { SliceRequest } from '../partition/slice.js';
import { subscriptionsIn } from '../partition/subscription-records.js';
import type { Meter } from '../store/table.js';
import { findKey } from './find-key.js';
import { hasReached, type Progress } from './host/lane.js';
import {
  type Answer,
  type CommandRequest,
  isRead,
  isSubscribers,
  type Read,
  type ShardCommand,
  skipsInput,
} from './messages.js';
import { waitOf } from './purge-requests.js';
import type { WatchCommand } from './watch-commands.js';
import type { Watchers } from './watchers.js';

type FreshRead = Read & { fresh: object };

/** A stale read changes nothing, so even an unexpected error only fails the read and need not end the shard. */
export function answerStale(partition: Partition, { id, command }: Pick<Read, 'id' | 'command'>): Answer {
  try {
    return { id, text: encodeValue(readStale(partition, command), 'answer') };
  } catch (error) {
    return { id, code: error instanceof CallboardError ? error.code : 'STORE_FAILED', message: messageOf(error) };
  }
}

function readStale(partition: Partition, command: ShardCommand): unknown {
  if (command.op === 'readHistory') return partition.calls.history.read(command.actor, command.whole);
  if (command.op === 'readCalls') return partition.calls.waiting(command.ids);
  if (command.op === 'findKey') return findKey(partition.env, command.agent, command.event);
  const records = partition.records.asCommitted();
  if (command.op === 'readUncompacted') return uncompactedIn(records.table('purges'));
  if (command.op === 'listSubscriptions') return partition.subscriptions.withLiveHolders(subscriptionsIn(records));
  if (command.op === 'inspect') return inspect(partition, records, command);
  if (command.op === 'history') return history(partition, records, command);
  if (command.op === 'attachments') return attachments(records, command);
  if (command.op === 'countActors') return count(partition, records, command.agent);
  return list(partition, records, command as Listing & SliceRequest);
}

/** Whether a read needs the index, and that is being brought up to date after a deploy. */
export function awaitsIndex(partition: Partition, command: ShardCommand, stale: boolean): boolean {
  if (command.op === 'countActors') return !partition.canFind(command.agent, stale);
  return command.op === 'listActors' && needsIndex(command.filter) && !partition.canFind(command.filter.agent, stale);
}

const isWatching = (command: ShardCommand): command is WatchCommand =>
  command.op === 'watch' || command.op === 'follow' || command.op === 'progress';

/** Whether it is a read of one actor that must see all the events before it. */
const readsActor = (command: ShardCommand): command is ShardCommand & { agent: string; key: string } =>
  command.op === 'inspect' ||
  command.op === 'history' ||
  command.op === 'attachments' ||
  (isWatching(command) && !skipsInput(command, () => undefined));

/** What must hold before a read may run, beside its place in the lane. */
function conditionOf(partition: Partition, command: ShardCommand): () => boolean {
  const { mailboxes } = partition;
  const mailbox = readsActor(command) ? mailboxes.of(actorId(command.agent, command.key)) : undefined;
  if (mailbox === undefined) {
    // One actor is given its broadcasts as it is read. A read of many waits until all have them.
    const delivered = isRead(command) && !('key' in command) ? partition.broadcasts.untilNow() : () => true;
    return () => delivered() && !awaitsIndex(partition, command, false);
  }
  // A busy actor's events wait in its mailbox, and whoever sent them expects to see their effect.
  const { tail } = mailbox.state;
  return () => mailbox.state.head >= tail || !mailboxes.ready.has(mailbox);
}

/** Runs the host's commands, and gathers their answers for the next group. */
export class Requests {
  #answers: Answer[] = [];
  /** The reads that wait for the shard to reach their point in the lane, in order. */
  readonly #reads = new Queue<FreshRead>();
  #barriers: { id: number; partition: Partition; barrier: Barrier }[] = [];
  #inspections: { partition: Partition; mayRun(): boolean; run(): void }[] = [];
  /** The `result` commands that wait for an actor to finish, by waiter id. */
  readonly #waiters = new Map<string, { partition: Partition; giveUp(): void }>();

  constructor(
    private readonly group: Meter,
    readonly watchers: Watchers,
  ) {}

  /** Whether a barrier, an inspection or a watcher waits. */
  get waiting(): boolean {
    return this.#barriers.length > 0 || this.#inspections.length > 0 || this.watchers.waiting;
  }

  queue(read: FreshRead): void {
    this.#reads.push(read);
  }

  /** The next read that may run when the shard has got this far. */
  takeDue(progress: Progress): FreshRead | undefined {
    return this.#reads.size > 0 && hasReached(progress, this.#reads.at(0)!.fresh.after)
      ? this.#reads.shift()
      : undefined;
  }

  run(partition: Partition, { id, command, once }: CommandRequest, arrivedAt: number): void {
    if (command.op === 'barrier') {
      this.#barriers.push({ id, partition, barrier: new Barrier(partition, arrivedAt, command.waitsForBackoff) });
      return;
    }
    if (command.op === 'result') {
      this.#awaitResult(partition, id, command, arrivedAt);
      return;
    }
    if (isSubscribers(command)) {
      partition.subscriptions.serve(command, (answer) => this.#answer(id, () => answer));
      return;
    }
    if (command.op === 'forgetWaiter') {
      this.watchers.forget(command.waiter);
      this.#answer(id, () => this.#waiters.get(command.waiter)?.giveUp());
      return;
    }
    if (command.op === 'awaitPurges' || command.op === 'foldPurges') {
      const { mayRun, work } = waitOf(partition, command);
      this.#inspections.push({ partition, mayRun, run: () => this.#answer(id, work) });
      return;
    }
    const work = (): unknown => runCommand(partition, command as Command, arrivedAt);
    const run = (): void => {
      if (isWatching(command)) this.#watch(partition, id, command, arrivedAt);
      else this.#answer(id, once === undefined ? work : () => partition.answers.once(once, work));
    };
    const mayRun = conditionOf(partition, command);
    if (mayRun()) run();
    else this.#inspections.push({ partition, mayRun, run });
  }

  forget(closed: Partition): void {
    this.#barriers = this.#barriers.filter(({ partition }) => partition !== closed);
    this.#inspections = this.#inspections.filter(({ partition }) => partition !== closed);
    this.watchers.close(closed);
    for (const [name, { partition }] of this.#waiters) if (partition === closed) this.#waiters.delete(name);
  }

  /** To be called before the partitions are saved, because an inspection may fire an overdue timer. */
  runInspections(): void {
    const waiting = this.#inspections;
    this.#inspections = [];
    for (const inspection of waiting) {
      if (inspection.mayRun()) inspection.run();
      else this.#inspections.push(inspection);
    }
  }

  /** To be called when every partition is saved, so that a barrier's report counts all the outputs. */
  takeAnswers(timersRun: boolean): Answer[] {
    const answers = this.#answers.concat(this.watchers.takeAnswers());
    this.#answers = [];
    this.#barriers = this.#barriers.filter(({ id, barrier }) => {
      const report = barrier.check(timersRun);
      if (report) answers.push({ id, text: JSON.stringify(report) });
      return !report;
    });
    return answers;
  }

  #awaitResult(partition: Partition, id: number, command: ShardCommand & { op: 'result' }, arrivedAt: number): void {
    const { agent, key, waiter } = command;
    const { actors, env } = partition;
    let preview: Actor | undefined;
    let actor: Actor;
    try {
      preview = previewIfIdle(partition, agentFor(partition, agent, key), key, arrivedAt);
      actor = preview ?? actorOf(partition, agent, key);
    } catch (error) {
      this.#refuse(id, error);
      return;
    }
    const { id: actorId, doneAt, output } = actor;
    // A shard that replaces a dead one may get the command twice.
    if (this.#waiters.has(waiter)) return;
    // A preview that its migration has finished has no `doneAt` yet.
    if (doneAt !== undefined || preview?.position?.done) {
      this.#answer(id, () => ({ output }));
      env.awaited = true;
      return;
    }
    const end = (text: string | undefined): void => {
      this.#waiters.delete(waiter);
      if (text === undefined)
        this.#refuse(id, new CallboardError('NOT_FOUND', 'the actor was purged before it finished.'));
      else this.#answers.push({ id, text });
      env.awaited = true;
    };
    const listener = (text: string | undefined): void => end(text && `{"output":${text}}`);
    const listeners = actors.listeners.get(actorId) ?? new Set();
    actors.listeners.set(actorId, listeners.add(listener));
    const giveUp = (): void => {
      if (listeners.delete(listener) && listeners.size === 0) actors.listeners.delete(actorId);
      end('null');
    };
    this.#waiters.set(waiter, { partition, giveUp });
  }

  #watch(partition: Partition, id: number, command: WatchCommand, arrivedAt: number): void {
    try {
      checkAgent(partition, command.agent);
      if (readsActor(command)) catchUp(partition, command, arrivedAt);
      this.watchers.ask(partition, id, command);
    } catch (error) {
      this.#refuse(id, error);
    }
  }

  #answer(id: number, work: () => unknown): void {
    try {
      const text = encodeValue(work(), 'answer');
      // Answers count towards the group's size, so that a flood of reads is spread over several groups.
      this.group.bytes += text.length;
      this.#answers.push({ id, text });
    } catch (error) {
      this.#refuse(id, error);
    }
  }

  #refuse(id: number, error: unknown): void {
    if (!(error instanceof CallboardError)) throw error;
    this.#answers.push({ id, code: error.code, message: error.message });
  }
}
