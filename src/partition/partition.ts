import type { Actor } from '../actor/actor.js';
import { ActorIndex } from '../actor/actor-index.js';
import { Actors } from '../actor/actors.js';
import { Answers } from '../actor/answers.js';
import { Attachments } from '../actor/attachments.js';
import { CallHistory } from '../actor/call-history.js';
import { CallRecovery } from '../actor/call-recovery.js';
import { Calls } from '../actor/calls.js';
import { Delivery } from '../actor/delivery.js';
import { noteDeploys, wakeForNewTimers } from '../actor/deploy.js';
import type { Environment } from '../actor/environment.js';
import { ANSWER, Expiries, RECENT_CALLS, SWEEP } from '../actor/expiries.js';
import { History } from '../actor/history.js';
import type { Mail } from '../actor/mail.js';
import { countMail, Mailboxes, type Pressure } from '../actor/mailboxes.js';
import type { PartitionServices } from '../actor/partition-services.js';
import { RecentEvents } from '../actor/recent-events.js';
import type { RunningAgent } from '../actor/running-agent.js';
import { Schedule } from '../actor/schedule.js';
import { TurnLog } from '../actor/turn-log.js';
import { Wakes } from '../actor/wakes.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { sortable } from '../store/lines.js';
import type { Records } from '../store/records.js';
import type { Commit } from '../store/store.js';
import { Audit } from './audit.js';
import { Broadcasts } from './broadcasts.js';
import { DeadLetters } from './dead-letters.js';
import { Duplicates } from './duplicates.js';
import { isIndexed } from './find-actors.js';
import { countKept, KeptEvents } from './kept-events.js';
import { LetterGroups } from './letter-groups.js';
import { DEEP_HOPS, type Loops } from './loops.js';
import { keptIn, type Meta, metaIn } from './meta.js';
import { Outbox, type PostedBlock } from './outbox.js';
import { Purges } from './purge/purges.js';
import { indexMetaFor, refileActors } from './refile.js';
import { SignedMail } from './signed-mail.js';
import { PartitionSubscriptions } from './subscriptions.js';

/** What the partitions of a shard add to one group commit. */
export interface Changes {
  commits: Commit[];
  blocks: PostedBlock[];
  pressures: Pressure[];
  /** Each is the text of a `CallNotice`. */
  calls: string[];
  cancelled: string[];
}

/** This many steps of recovery run as the partition opens, so a small one is recovered before its first turn. */
const FIRST_RECOVERY_STEPS = 1000;

/**
 * The actors whose keys hash to one number, and all that they keep, each kind in a table of its own. It writes nothing
 * itself: its changes leave as commits. It reads the time from its environment.
 */
export class Partition implements PartitionServices {
  readonly number: number;
  readonly meta: Meta;
  readonly outbox: Outbox;
  readonly subscriptions: PartitionSubscriptions;
  readonly wakes: Wakes;
  readonly mailboxes: Mailboxes;
  readonly recent: RecentEvents;
  readonly history: History;
  readonly attachments: Attachments;
  readonly turnLog: TurnLog;
  readonly audit: Audit;
  readonly calls: Calls;
  readonly expiries: Expiries;
  readonly answers: Answers;
  readonly index: ActorIndex;
  readonly actors: Actors;
  readonly duplicates: Duplicates;
  readonly deadLetters: DeadLetters;
  readonly kept: KeptEvents;
  readonly broadcasts: Broadcasts;
  readonly purges: Purges;
  readonly delivery: Delivery;
  readonly schedule: Schedule;
  /** The offset in a cluster's input stream up to which the partition has taken all of its input. */
  cursor = 0;
  #metaChanged = false;
  #signed: SignedMail | undefined;
  readonly #recovery: Iterator<unknown>[];
  readonly #refiling: Iterator<unknown>;
  /** The number of the commit that completed the index. */
  #refiledBy = 0;

  constructor(
    readonly records: Records,
    readonly env: Environment,
    private readonly loops: Loops,
  ) {
    this.number = records.partition;
    this.meta = metaIn(records);
    this.meta.deploys ??= {};
    // A partition that has never committed has no actor to give a timer.
    this.#metaChanged = noteDeploys(env, this.meta.deploys) && records.table('meta').get('meta') !== undefined;
    this.purges = new Purges(records.table('purges'), this);
    this.audit = new Audit(records.table('audit'), this);
    this.subscriptions = new PartitionSubscriptions(records, env);
    this.outbox = new Outbox(this.number, records.table('outbox'), this.meta.outputs, this.audit, this.subscriptions);
    this.wakes = new Wakes(records);
    this.meta.mail ??= countMail(records, env);
    this.mailboxes = new Mailboxes(records, env, this.meta.mail, (actor) => this.actors.noteStatus(actor));
    this.meta.index = indexMetaFor(env, this.meta.index);
    this.index = new ActorIndex(records, this.meta.index);
    this.recent = new RecentEvents(records.table('remembered'));
    this.history = new History(records.table('history'));
    this.attachments = new Attachments(records.table('attachments'));
    this.turnLog = new TurnLog(env, this.history);
    const { wakes } = this;
    this.expiries = new Expiries(records.table('expiries'), wakes, this);
    const recovery = new CallRecovery(records.table('calls'), env, this.mailboxes);
    this.calls = new Calls(records, env, this.audit, new CallHistory(records, env, this.expiries), recovery);
    this.answers = new Answers(records.table('answers'), this.expiries, this);
    this.actors = new Actors(records.table('actors'), wakes, this.expiries, this);
    this.duplicates = new Duplicates(records.table('marks'), env);
    const groups = new LetterGroups(records.table('letterGroups'));
    const letters = records.table('deadLetters');
    this.deadLetters = new DeadLetters(letters, groups, env, this.answers, this.outbox, () => this.orderedId());
    this.meta.kept ??= countKept(records.table('kept'));
    this.kept = new KeptEvents(records.table('kept'), this.meta.kept, this);
    this.broadcasts = new Broadcasts(records.table('once'), this);
    this.delivery = new Delivery(this);
    this.schedule = new Schedule(this, this.delivery);
    this.#recovery = [this.#recoverySteps(), this.subscriptions.sweep()];
    this.purges.resume();
    this.#refiling = this.#refilingSteps();
    for (let steps = 0; steps < FIRST_RECOVERY_STEPS && this.recover(); steps++);
    for (let steps = 0; steps < FIRST_RECOVERY_STEPS && this.refile(); steps++);
  }

  /** Whether some timers or mail from before it was opened have yet to be found. */
  get recovering(): boolean {
    return this.#recovery.length > 0;
  }

  /** Takes one step of recovery. Returns false if there is none to take now. */
  recover(): boolean {
    const step = this.#recovery[0]?.next();
    if (step?.done) this.#recovery.shift();
    return step !== undefined && step.value !== false;
  }

  /** Takes one step towards an index that agrees with the deployed code. Returns false if it does. */
  refile(): boolean {
    return !this.#refiling.next().done;
  }

  /** Whether the index can answer for an agent or for all: now, or as the last commit left it. */
  canFind(agent: string | undefined, committed: boolean): boolean {
    return isIndexed(this.meta, agent) && (!committed || this.records.lastCommitted >= this.#refiledBy);
  }

  /** To be called when the partition has had all the input that was accepted before it was opened. */
  recoverCalls(): void {
    this.#recovery.push(this.calls.recovery.search());
  }

  /** Adds work that is done a step at a time, between turns. */
  inBackground(steps: Iterator<unknown>): void {
    this.#recovery.push(steps);
  }

  removeSubscription(name: string): void {
    this.subscriptions.remove(name);
    this.#recovery.push(this.subscriptions.sweep());
  }

  /** The number of events in mailboxes, or kept for another release. */
  get held(): number {
    return this.mailboxes.totals.events + this.kept.held;
  }

  /** By the label of a gap, the events that wait for other code, if there are any. */
  get waiting(): Record<string, number> | undefined {
    return this.kept.inUse || this.meta.mail!.kept ? keptIn(this.meta, this.env.settings.partitions) : undefined;
  }

  get signed(): SignedMail {
    this.#signed ??= new SignedMail(this);
    return this.#signed;
  }

  /** Notes the arrival of another partition's output. Returns false if it came before. */
  receive(origin: number, number: number): boolean {
    const { received } = this.meta;
    if (number <= (received[origin] ?? 0)) return false;
    received[origin] = number;
    this.#metaChanged = true;
    return true;
  }

  deliver(agent: RunningAgent, key: string, event: CloudEvent, given: Mail): void {
    const { env } = this;
    const actor = this.actors.get(agent, key);
    env.counts.reached++;
    let mail: Mail | 'repeat' | undefined = given;
    if (agent.definition.signedBy !== undefined) {
      mail = this.signed.admit(actor, event, given);
      if (mail === undefined) return;
    } else if (!this.duplicates.add(actor.mark(given, event))) {
      mail = 'repeat';
    }
    const { replyTo } = given;
    if (mail === 'repeat') {
      env.counts.duplicates++;
      if (replyTo?.repeatable) this.answers.repeat(actor, event, replyTo, given.hops + 1);
      return;
    }
    // What an actor had sent to itself must not bring it back.
    if (given.hops > 0 && this.purges.isEcho(agent.name, key, event)) {
      env.counts.dropped++;
      return;
    }
    if (replyTo?.repeatable) this.answers.expect(actor, event, replyTo);
    this.take(actor, event, mail);
  }

  /** Gives the actor mail that is known to be new, and to come from a sender that it trusts. */
  take(actor: Actor, event: CloudEvent, mail: Mail): void {
    this.broadcasts.reach(actor);
    if (mail.hops > DEEP_HOPS && this.#endsLoop(actor, event, mail)) return;
    if (actor.wakeAt <= mail.arrivedAt) this.schedule.catchUp(actor, mail.arrivedAt);
    this.offer(actor, event, mail, true);
    this.#charge(actor);
  }

  /** Offers mail that comes after all that the actor has had. */
  offer(actor: Actor, event: CloudEvent, mail: Mail, saveLater: boolean): void {
    if (actor.mailbox?.state.inherited || this.kept.inUse) this.delivery.noteArrival(actor, event, mail);
    this.delivery.offer(actor, event, mail, saveLater);
  }

  /** Handles the earliest wake, which must be due. */
  wakeNext(): void {
    const { wakes, actors, expiries, answers, calls } = this;
    const { earliestAt: at, earliestActorId: id } = wakes;
    if (id === SWEEP) {
      expiries.sweep((kind, due) => {
        if (kind === ANSWER) answers.expire(due);
        else if (kind === RECENT_CALLS) calls.history.expire(due);
        // Loading a finished actor removes it if its `retainMs` has passed.
        else actors.byId(due);
      });
      return;
    }
    const actor = actors.byId(id);
    if (actor === undefined || actor.parked !== undefined) {
      wakes.suspend(id);
      return;
    }
    // `wakeAt` may be out of date: a deploy sets wakes directly, and a removed actor may have left one for its key.
    actor.wakeAt = wakes.of(id);
    this.broadcasts.reach(actor);
    this.schedule.wake(actor, at);
  }

  /** Lets the next actor in line take one piece of the mail that waits for it. */
  takeStoredMail(): void {
    const { mailboxes, actors } = this;
    const mailbox = mailboxes.ready.values().next().value!;
    const actor = actors.byId(mailbox.actorId);
    if (actor) this.broadcasts.reach(actor);
    const outputs = this.outbox.last;
    if (actor) this.delivery.takeStoredMail(actor);
    // Where turns are slow, a loop that multiplies piles up in mailboxes, and never fills the outbox.
    if (this.outbox.last > outputs + 1 && (mailbox.at(mailbox.state.head)?.hops ?? 0) > DEEP_HOPS)
      this.loops.noteBacklog(mailboxes.totals.bytes, this.env.time);
    mailboxes.ready.delete(mailbox);
    if (actor === undefined || actor.parked !== undefined) return;
    if (this.delivery.hasWork(actor)) mailboxes.ready.add(mailbox);
    else this.schedule.rewake(actor);
    this.#charge(actor);
  }

  /** Brings the actors' records, statuses and index up to date with all their turns so far. */
  saveActors(): void {
    this.delivery.turns.saveAll();
    this.mailboxes.store();
    this.index.save();
  }

  /** Ends the group: all changes go into one commit. A `foldBytes` of 0 forces a fold, even if nothing has changed. */
  save(changes: Changes, foldBytes: number): void {
    const { commits, blocks, pressures } = changes;
    this.delivery.turns.saveAll();
    this.duplicates.save();
    this.mailboxes.save(pressures);
    this.index.save();
    this.calls.save(changes);
    this.audit.endBlock();
    if (this.outbox.ready) blocks.push(...this.outbox.save());
    if (this.subscriptions.inUse) this.subscriptions.save();
    this.audit.trim();
    this.loops.noteBacklog(this.outbox.backlogBytes, this.env.time);
    if (!this.#metaChanged && !this.records.changed && !(foldBytes === 0 && this.records.unfolded)) return;
    this.#metaChanged = false;
    this.meta.outputs = this.outbox.last;
    this.records.table('meta').put('meta', JSON.stringify(this.meta));
    commits.push(
      this.records.takeCommit(
        this.cursor,
        foldBytes,
        commits.some(({ fold }) => fold),
      ),
    );
  }

  /** An id that sorts by time across partitions, and says which made the record. It is the first of `count`. */
  orderedId(count = 1): string {
    const stamp = Math.max(Math.floor(this.env.time) * 1000, this.env.stamp + 1, this.meta.stamp + 1);
    this.env.stamp = this.meta.stamp = stamp + count - 1;
    return this.idOf(stamp);
  }

  idOf(stamp: number): string {
    return `${sortable(stamp)}-${this.number}`;
  }

  /**
   * The work after opening whose cost grows with the size of the partition. It yields after each small step, so that
   * turns and commits can run in between. Yielding `false` asks for a pause.
   */
  *#recoverySteps(): Generator<unknown> {
    const { meta, records, wakes } = this;
    if (!meta.indexed) {
      yield* wakes.index();
      yield* this.calls.history.index();
      meta.indexed = true;
    }
    yield* wakeForNewTimers(this, records.table('actors'), meta.deploys!);
    yield* this.mailboxes.reopen();
    yield* this.deadLetters.group();
  }

  *#refilingSteps(): Generator<unknown> {
    if (!(yield* refileActors(this))) return;
    this.#metaChanged = true;
    this.#refiledBy = this.records.last + 1;
    yield;
  }

  #charge(actor: Actor): void {
    const { env } = this;
    const before = env.time;
    env.time = env.clock.now();
    this.delivery.charge(actor, env.time - before);
  }

  #endsLoop(actor: Actor, event: CloudEvent, mail: Mail): boolean {
    const { settings, time } = this.env;
    if (mail.hops <= settings.maxHops && !this.loops.isLooping(actor.agent.name, event.type, mail.hops, time))
      return false;
    const limit =
      mail.hops > settings.maxHops ? `the limit is ${settings.maxHops} (maxHops)` : 'its like keep multiplying';
    const reason = `the event is ${mail.hops} hops from the one that began it, and ${limit}. Actors seem to be in a loop.`;
    this.delivery.refuse(actor, event, mail, 'LIMIT_EXCEEDED', reason);
    return true;
  }
}
