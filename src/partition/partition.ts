import type { Actor } from '../actor/actor.js';
import type { CallNotice } from '../actor/calls.js';
import { Delivery } from '../actor/delivery.js';
import type { Environment } from '../actor/environment.js';
import { ANSWER, RECENT_CALLS, SWEEP } from '../actor/expiries.js';
import type { Mail } from '../actor/mail.js';
import type { Pressure } from '../actor/mailboxes.js';
import type { RunningAgent } from '../actor/running-agent.js';
import { Schedule } from '../actor/schedule.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { Records } from '../store/records.js';
import type { Commit } from '../store/store.js';
import { DEEP_HOPS, type Loops } from './loops.js';
import type { OutputBlock } from './outbox.js';
import { Parts } from './parts.js';
import { SignedMail } from './signed-mail.js';

/** What the partitions of a shard add to one group commit. */
export interface Changes {
  commits: Commit[];
  blocks: OutputBlock[];
  pressures: Pressure[];
  calls: CallNotice[];
  cancelled: string[];
}

/** A small partition is wholly recovered before its first turn. */
const FIRST_RECOVERY_STEPS = 1000;

/** The actors whose keys hash to one number, and all that they keep. It does no I/O, and reads time from its environment. */
export class Partition {
  readonly number: number;
  readonly parts: Parts;
  readonly delivery: Delivery;
  readonly schedule: Schedule;
  /** It has had all that a durable input stream holds for it, up to this position. */
  cursor = 0;
  #metaChanged = false;
  #signed: SignedMail | undefined;
  #recovery: Iterator<unknown> | undefined;

  constructor(
    records: Records,
    private readonly env: Environment,
    private readonly loops: Loops,
  ) {
    this.number = records.partition;
    this.parts = new Parts(records, env);
    this.delivery = new Delivery(this.parts);
    this.schedule = new Schedule(this.parts, this.delivery);
    this.#recovery = this.parts.recover();
    for (let steps = 0; steps < FIRST_RECOVERY_STEPS && this.recover(); steps++);
  }

  /** Whether some timers or mail from before it was opened have yet to be found. */
  get recovering(): boolean {
    return this.#recovery !== undefined;
  }

  /** Takes a step of that work. Returns false if there is none to take now. */
  recover(): boolean {
    const step = this.#recovery?.next();
    if (step?.done) this.#recovery = undefined;
    return step !== undefined && step.value !== false;
  }

  /** The number of events in mailboxes. */
  get held(): number {
    return this.parts.mailboxes.totals.events;
  }

  /** Notes the arrival of another partition's output. Returns false if it came before. */
  receive(origin: number, number: number): boolean {
    const { received } = this.parts.meta;
    if (number <= (received[origin] ?? 0)) return false;
    received[origin] = number;
    this.#metaChanged = true;
    return true;
  }

  deliver(agent: RunningAgent, key: string, event: CloudEvent, given: Mail): void {
    const { env, delivery } = this;
    const actor = this.parts.actors.get(agent, key);
    env.counts.reached++;
    let mail: Mail | 'repeat' | undefined = given;
    if (agent.definition.signedBy !== undefined) {
      this.#signed ??= new SignedMail(this.parts);
      mail = this.#signed.admit(actor, event, given);
      if (mail === undefined) return;
    } else if (!this.parts.duplicates.add(actor.mark(given, event))) {
      mail = 'repeat';
    }
    const { replyTo } = given;
    if (mail === 'repeat') {
      env.counts.duplicates++;
      if (replyTo?.repeatable) this.parts.answers.repeat(actor, event, replyTo, given.hops + 1);
      return;
    }
    if (replyTo?.repeatable) this.parts.answers.expect(actor, event, replyTo);
    if (mail.hops > DEEP_HOPS && this.#endsLoop(actor, event, mail)) return;
    if (actor.wakeAt <= mail.arrivedAt) this.schedule.catchUp(actor, mail.arrivedAt);
    delivery.offer(actor, event, mail, true);
    this.#charge(actor);
  }

  /** Sees to the earliest wake, which must be due. */
  wakeNext(): void {
    const { wakes, actors, expiries, answers, calls } = this.parts;
    const { earliestAt: at, earliestActorId: id } = wakes;
    if (id === SWEEP) {
      expiries.sweep((kind, due) => {
        if (kind === ANSWER) answers.expire(due);
        else if (kind === RECENT_CALLS) calls.expireRecent(due);
        // A finished actor that is past its time is removed by being looked at.
        else actors.byId(due);
      });
      return;
    }
    const actor = actors.byId(id);
    if (actor === undefined || actor.parked !== undefined) {
      wakes.suspend(id);
      return;
    }
    // An actor in memory does not know of a wake that a deploy gave it, nor a new one of that which its forerunner left.
    actor.wakeAt = wakes.of(id);
    this.schedule.wake(actor, at);
  }

  /** Lets the next actor in line take one piece of the mail that waits for it. */
  takeHeld(): void {
    const { mailboxes, actors } = this.parts;
    const mailbox = mailboxes.ready.values().next().value!;
    const actor = actors.byId(mailbox.actorId);
    if (actor) this.delivery.takeHeld(actor);
    mailboxes.ready.delete(mailbox);
    if (actor === undefined || actor.parked !== undefined) return;
    if (this.delivery.hasWork(actor)) mailboxes.ready.add(mailbox);
    else this.schedule.rewake(actor);
    this.#charge(actor);
  }

  /** Ends the group: whatever has changed goes into one commit. */
  save(changes: Changes, foldBytes: number): void {
    const { commits, blocks, pressures } = changes;
    const { parts } = this;
    this.delivery.turns.saveAll();
    parts.duplicates.save();
    parts.mailboxes.save(pressures);
    parts.deadLetters.evictExcess();
    parts.calls.save(changes);
    parts.audit.trim();
    if (parts.outbox.ready) blocks.push(...parts.outbox.save());
    this.loops.noteBacklog(parts.outbox.backlogBytes, this.env.time);
    if (!this.#metaChanged && !parts.records.changed) return;
    this.#metaChanged = false;
    parts.saveMeta();
    commits.push(
      parts.records.takeCommit(
        this.cursor,
        foldBytes,
        commits.some(({ fold }) => fold),
      ),
    );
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
      mail.hops > settings.maxHops ? `the limit is ${settings.maxHops} (maxHops)` : 'its like have filled an outbox';
    const reason = `the event is ${mail.hops} hops from the one that began it, and ${limit}. Actors seem to be in a loop.`;
    this.delivery.refuse(actor, event, mail, 'LIMIT_EXCEEDED', reason);
    return true;
  }
}
