import { describeGap, labelOf } from '../agent/gaps.js';
import { quote } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Position } from '../statechart/chart.js';
import type { Children } from '../statechart/member.js';
import type { Actor } from './actor.js';
import { refusal } from './answers.js';
import { type DeadLetterCode, describeError } from './failure.js';
import { type Found, RETIRED, waitsFor, warnOfGap } from './gap-index.js';
import { CONDUCT, conductOf, type Life, lifeOf } from './life.js';
import { type Cause, type Mail, mailOf, type Way } from './mail.js';
import { type Mailbox, type StoredMail, typeOf } from './mailbox.js';
import { OwnEvents } from './own-events.js';
import type { PartitionServices } from './partition-services.js';
import { firstUnexamined, isWanted, tick, timeLeft } from './postponing.js';
import { START } from './start.js';
import { type Taken, TurnRunner } from './turn-runner.js';

/** A waiting actor's state just before it takes an event. */
interface Waiting {
  position: Position;
  waits: string[];
  children: Children;
}

const MAX_MAIL_BYTES = 2 ** 30;
const BUSY_WINDOW_MS = 1000;
const BUSY_MS = 20;
// Storing an event and reading it back costs more than a cheap turn does, so cheap turns are never put off.
const BUSY_MS_PER_TURN = 0.1;

/** Handles an actor's mail as `CONDUCT` says for its state: on arrival, or later from its mailbox. */
export class Delivery {
  readonly turns: TurnRunner;
  readonly own: OwnEvents;
  /**
   * Counts the work that does not continue the hop count of the latest turns: a postponed event that is taken, a slow
   * call's result, or a call's signal. `idle` follows work by its hop count, so it starts over when this grows.
   */
  resumed = 0;

  constructor(private readonly partition: PartitionServices) {
    this.turns = new TurnRunner(partition, (actor, mail) => this.offer(actor, mail.read(), mail, false));
    this.own = new OwnEvents(partition, this.turns);
  }

  /** Has the actor take, store or refuse mail. With `saveLater`, saving the actor may wait until the group ends. */
  offer(actor: Actor, event: CloudEvent, mail: Mail, saveLater: boolean): void {
    const { env } = this.partition;
    const life = lifeOf(actor);
    const gap = this.#gapOf(actor, event, mail);
    if (mail.broadcast && this.#missesBroadcast(actor)) return;
    if (mail.on !== undefined && gap === undefined && this.#refusesType(actor, event, mail)) return;
    const free = life === 'ready' && gap === undefined && (actor.mailbox === undefined || actor.mailbox.empty);
    const busy = actor.busyMs >= BUSY_MS && env.crowded && saveLater && this.#isBusy(actor);
    // A second start changes nothing, so it need not wait.
    if ((free && !busy) || (event.type === START && actor.exists)) {
      mail.takenAt = env.time;
      // A new actor may start in a state that waits for a call, and so postpone the very event that started it.
      if (this.turns.take(actor, event, mail, saveLater) === 'postponed') this.#hold(actor, mail.read(), mail);
    } else if (CONDUCT[life].mail === 'refuse') {
      this.#refuseFor(life, actor, event, mail);
    } else if (gap !== undefined && !waitsFor(gap)) {
      this.#setAside(actor, event, mail, gap);
    } else if (actor.journal !== undefined) {
      this.turns.save(actor);
      this.offer(actor, event, mail, saveLater);
    } else {
      this.#hold(actor, event, mail);
    }
  }

  /** Keeps the order between new mail and the actor's events that this code has dropped. */
  noteArrival(actor: Actor, event: CloudEvent, mail: Way & Cause): void {
    const gap = this.#gapOf(actor, event, mail);
    if (gap !== undefined && !waitsFor(gap)) {
      if (actor.mailbox?.state.inherited) this.#sweep(actor);
      // A type that no release takes changes nothing, so it overtakes nothing.
    } else if (gap !== undefined || actor.agent.knows(event.type)) this.partition.kept.overtake(actor);
  }

  /** The gap that an event falls in. An ask of a type that this code has dropped has none: its sender is told so. */
  #gapOf({ agent }: Actor, event: CloudEvent, mail: Way & Cause): Found {
    const gap = this.partition.env.gaps.of(agent, event, mail);
    return gap === undefined || (mail.replyTo && !waitsFor(gap)) ? undefined : gap;
  }

  /** Adds a turn's time to its actor's total. While other input is queued, a slow actor's mail goes to its mailbox. */
  charge(actor: Actor, elapsedMs: number): void {
    actor.busyTurns++;
    if (elapsedMs === 0) return;
    if (this.partition.env.time - actor.busySince > BUSY_WINDOW_MS) {
      actor.busySince = this.partition.env.time;
      actor.busyMs = 0;
      actor.busyTurns = 1;
    }
    actor.busyMs += elapsedMs;
  }

  /** Deals with at most one piece of the actor's mail. Returns false if there is none that it can take now. */
  takeStoredMail(actor: Actor): boolean {
    const mailbox = this.partition.mailboxes.edit(actor);
    const life = lifeOf(actor);
    if (life === 'failed' && mailbox.state.failed!.retryAt === 0) {
      this.own.retry(actor);
      return true;
    }
    if (this.expirePostponed(actor)) return true;
    if (mailbox.empty) return false;
    switch (CONDUCT[life].mail) {
      case 'hold':
        return false;
      case 'refuse':
        return this.#refuseStoredMail(life, actor, mailbox);
      case 'sort':
        return this.#sortNext(actor, mailbox);
      case 'take':
        if (mailbox.state.head === mailbox.end) return false;
        if (mailbox.state.head < mailbox.state.postponed) this.resumed++;
        this.#takeAt(actor, mailbox, mailbox.state.head);
        return true;
    }
  }

  /** Whether the actor's mailbox has mail that the actor can deal with now. */
  hasWork(actor: Actor): boolean {
    const mailbox = actor.mailbox!;
    const { mail, results } = conductOf(actor);
    if (mail === 'sort') return firstUnexamined(actor, mailbox) < mailbox.end;
    if (mail === 'take') return mailbox.state.head < mailbox.end;
    if (mail === 'refuse' && results === 'hold') return mailbox.size > 0;
    return mail !== 'hold' && !mailbox.empty;
  }

  /** Refuses the oldest event if it was postponed too long, and returns true. Otherwise sets a wake to check again. */
  expirePostponed(actor: Actor): boolean {
    const { env, actors } = this.partition;
    const mailbox = actor.mailbox!;
    tick(mailbox, lifeOf(actor) === 'waiting', env.time);
    if (mailbox.state.waitedAt === undefined) return false;
    const { leftMs, lookInMs } = timeLeft(actor, mailbox);
    if (leftMs > 0) {
      actors.wakeBy(actor, env.time + lookInMs);
      return false;
    }
    const stored = mailbox.at(mailbox.state.head)!;
    if (!('event' in stored)) return false;
    mailbox.remove(mailbox.state.head);
    const { maxPostponeMs } = actor.agent.definition.mailbox;
    const reason = `it was postponed for more than ${maxPostponeMs} ms while the actor waited for a call`;
    this.refuse(actor, stored.event, stored, 'POSTPONED_TOO_LONG', reason);
    return true;
  }

  refuse(actor: Actor, event: CloudEvent, cause: Cause, code: DeadLetterCode, reason: string): void {
    const { turnLog } = this.partition;
    if (turnLog.sees(actor)) turnLog.note(actor, event, cause, 'refused', reason);
    if (this.turns.turnAway(cause, code, reason)) return;
    this.partition.deadLetters.add(
      { stage: 'actor', code, reason, agent: actor.agent.name, key: actor.key, event },
      cause,
    );
  }

  /** Why no more mail may be stored for this actor, or `undefined` if there is room. */
  whyFull({ mailbox }: Actor): string | undefined {
    if ((mailbox?.state.bytes ?? 0) <= MAX_MAIL_BYTES) return undefined;
    return `the mail that waits for this actor has passed its limit of ${MAX_MAIL_BYTES} bytes`;
  }

  /** Refuses an event that was kept for this code, if this code does not take its type on the subject that it came on. */
  #refusesType(actor: Actor, event: CloudEvent, mail: Cause & Way): boolean {
    const { agent } = actor;
    if (!agent.refusesOn(mail.on, event.type)) return false;
    this.refuse(actor, event, mail, 'TYPE_NOT_ALLOWED', agent.subjectTypes!.refusal(mail.on, event.type));
    return true;
  }

  /** Counts a broadcast as dropped if its actor has finished, or is gone. */
  #missesBroadcast(actor: Actor): boolean {
    const gone = !actor.exists || actor.doneAt !== undefined;
    if (gone) this.partition.env.counts.dropped++;
    return gone;
  }

  #refuseFor(life: Life, actor: Actor, event: CloudEvent, cause: Cause & Way): void {
    if (cause.broadcast && this.#missesBroadcast(actor)) return;
    if (life === 'done') {
      const advice = 'Use another key, or set `retainMs: 0` if the next event is to start it again.';
      this.refuse(actor, event, cause, 'ACTOR_FINISHED', `the actor has reached its final state. ${advice}`);
    } else {
      const advice = 'Resume it, or replay one of its dead letters.';
      this.refuse(actor, event, cause, 'ACTOR_STOPPED', `its supervisor stopped the actor after a failure. ${advice}`);
    }
  }

  #refuseStoredMail(life: Life, actor: Actor, mailbox: Mailbox): boolean {
    const keepsResults = CONDUCT[life].results === 'hold';
    for (let place = mailbox.state.head; keepsResults ? mailbox.size > 0 : !mailbox.empty; place++) {
      const stored = mailbox.at(place);
      if (!stored || (keepsResults && !('event' in stored))) continue;
      mailbox.remove(place);
      if ('event' in stored) this.#refuseFor(life, actor, stored.event, stored);
      return true;
    }
    return false;
  }

  #isBusy(actor: Actor): boolean {
    const current = this.partition.env.time - actor.busySince <= 2 * BUSY_WINDOW_MS;
    return current && actor.busyTurns > 1 && actor.busyMs >= actor.busyTurns * BUSY_MS_PER_TURN;
  }

  #hold(actor: Actor, event: CloudEvent, mail: Mail): void {
    const { env, mailboxes } = this.partition;
    const life = lifeOf(actor);
    const mailbox = mailboxes.edit(actor);
    const { size, overflow } = actor.agent.definition.mailbox;
    const urgent = actor.waits !== undefined && life !== 'failed' && actor.position!.handles(event.type);
    const full = (life !== 'ready' || mailbox.state.awaits) && !urgent && this.whyFull(actor);
    if (full) {
      this.refuse(actor, event, mail, 'LIMIT_EXCEEDED', full);
      return;
    }
    if (mail.via === undefined && !(mail.plain && this.#gapOf(actor, event, mail)) && !this.#isValid(actor, mail))
      return;
    const { arrivedAt, acceptedAt, hops, replyTo, trace, caller, via, on, plain, mark0, mark1, mark2 } = mail;
    const stale = overflow === 'keep-latest' && event.type !== START ? mailbox.placeOfReading(event) : undefined;
    tick(mailbox, life === 'waiting', env.time);
    if (stale !== undefined) this.#drop(mailbox, stale);
    const { waitedMs } = mailbox.state;
    const more = {
      ...(replyTo && { replyTo }),
      ...(trace && { trace }),
      ...(caller && { caller }),
      ...(via && { via }),
      ...(on && { on }),
      ...(acceptedAt !== arrivedAt && { acceptedAt }),
      ...(plain && { plain }),
      ...(mail.broadcast && { broadcast: mail.broadcast }),
      ...(waitedMs && { waitedMs }),
    };
    mailbox.push({ event, arrivedAt, hops, ...more, mark0, mark1, mark2 }, overflow === 'keep-latest');
    // A waiting actor looks at new mail at once, because a cancel must neither wait nor push other mail out.
    if (life === 'waiting' && !mailboxes.ready.has(mailbox)) this.takeStoredMail(actor);
    if (this.hasWork(actor)) mailboxes.ready.add(mailbox);
    for (let place = mailbox.state.head; overflow !== 'wait' && mailbox.size > size; place++) {
      const stored = mailbox.at(place);
      if (stored && 'event' in stored) this.#drop(mailbox, place);
    }
  }

  /** Checks data before an event is stored, while its raw bytes are at hand and before it can push out a good event. */
  #isValid(actor: Actor, mail: Mail): boolean {
    const { env, deadLetters, turnLog } = this.partition;
    try {
      if (env.watch.begin(actor.agent.index, mail) === undefined && actor.parked === undefined) {
        actor.agent.prepare(mail.read());
      }
      return true;
    } catch (error) {
      const about = { agent: actor.agent.name, key: actor.key, event: mail.read(), raw: mail.raw() };
      const failure = describeError(error, 'INVALID_DATA');
      if (turnLog.sees(actor)) turnLog.note(actor, about.event, mail, 'refused', failure.reason);
      deadLetters.add({ stage: 'actor', ...failure, ...about }, mail);
      return false;
    } finally {
      env.watch.end();
    }
  }

  #drop(mailbox: Mailbox, place: number): void {
    const { replyTo, hops } = mailbox.remove(place);
    this.partition.env.counts.dropped++;
    const reason = "the event was dropped for a newer one, as the agent's `mailbox.overflow` says.";
    if (replyTo) this.partition.answers.give(replyTo, refusal('BUSY', reason), hops + 1);
  }

  /** Gives the actor the mail at `place`. If a timer was due before that mail arrived, fires the timer instead. */
  #takeAt(actor: Actor, mailbox: Mailbox, place: number): Taken | undefined {
    const stored = mailbox.at(place)!;
    if (this.own.fireDue(actor, stored.arrivedAt)) return undefined;
    if ('result' in stored) {
      this.own.takeNews(actor, stored, place);
      return undefined;
    }
    if (stored.broadcast && this.#missesBroadcast(actor)) return void mailbox.remove(place);
    const event = actor.agent.reread(stored);
    const gap = this.#gapOf(actor, event, stored);
    if (gap !== undefined) return this.#reachGap(actor, place, gap);
    if (this.#refusesType(actor, event, stored)) return void mailbox.remove(place);
    const text = encodeValue(event, 'event');
    const mail = mailOf(() => decodeValue<CloudEvent>(text), stored.arrivedAt, stored, stored);
    const taken = this.turns.take(actor, event, mail, false);
    if (taken !== 'postponed') mailbox.remove(place);
    return taken;
  }

  /** The actor has come to an event in its mailbox that only another release takes. */
  #reachGap(actor: Actor, place: number, gap: NonNullable<Found>): undefined {
    const { env, mailboxes } = this.partition;
    if (!waitsFor(gap)) return void this.#sweep(actor);
    const label = labelOf(gap);
    if (!mailboxes.totals.kept?.[label]) warnOfGap(env, gap);
    const reason = `its next event waits for release ${gap.release}, which takes ${describeGap(gap)}`;
    actor.mailbox!.state.awaits = { place, label, reason };
  }

  /** Sets aside the events in the mailbox that this code has dropped, as if all its mail were arriving now. */
  #sweep(actor: Actor): void {
    const mailbox = this.partition.mailboxes.edit(actor);
    mailbox.state.inherited = undefined;
    let found = false;
    for (let place = mailbox.state.head; place < mailbox.state.tail; place++) {
      const stored = mailbox.at(place);
      if (!stored || !('event' in stored)) continue;
      const event = actor.agent.reread(stored);
      const gap = this.#gapOf(actor, event, stored);
      if (gap !== undefined && !waitsFor(gap)) {
        mailbox.remove(place);
        this.#setAside(actor, event, stored, gap);
        found = true;
      } else if (found) this.noteArrival(actor, event, stored);
    }
  }

  #setAside({ agent, key }: Actor, event: CloudEvent, mail: Mail | StoredMail, gap: NonNullable<Found>): void {
    const {
      arrivedAt,
      acceptedAt,
      hops,
      trace,
      caller,
      via: subject,
      on,
      plain,
      broadcast,
      mark0,
      mark1,
      mark2,
    } = mail;
    const about = { agent: agent.name, key, arrivedAt, acceptedAt, hops, trace, caller, subject, on, plain, broadcast };
    if (gap === RETIRED) this.partition.env.counts.dropped++;
    else this.partition.kept.add(gap, { ...about, event, mark: { mark0, mark1, mark2 } });
  }

  /** Takes or postpones the next mail that the waiting actor has not yet examined. */
  #sortNext(actor: Actor, mailbox: Mailbox): boolean {
    const { state } = mailbox;
    const wanted = (type: string): boolean => isWanted(actor, type);
    const place = firstUnexamined(actor, mailbox);
    if (state.awaits && place >= mailbox.end) return false;
    const stored = mailbox.at(place);
    if (stored && wanted(typeOf(stored))) {
      const before = { position: actor.position!, waits: actor.waits!, children: actor.tree!.children };
      if (place < state.postponed) this.resumed++;
      if (state.inherited && state.head < place) {
        this.#sweep(actor);
        return true;
      }
      const taken = this.#takeAt(actor, mailbox, place);
      if (taken === 'taken' && state.head < place) this.#refuseOvertaken(actor, before, place, typeOf(stored));
      if (taken !== 'postponed') return true;
    }
    const types = [...state.types.keys()];
    const passesAll = !types.some(wanted);
    state.examined = passesAll ? state.tail : Math.min(place + 1, state.tail);
    for (const type of passesAll ? types : stored ? [typeOf(stored)] : []) state.examinedTypes?.add(type);
    if (this.partition.turnLog.sees(actor)) this.#notePostponed(actor, mailbox);
    state.postponed = Math.max(state.postponed, state.examined);
    this.expirePostponed(actor);
    return place < state.tail;
  }

  /** Tells of the events that the actor has just passed over for the first time. */
  #notePostponed(actor: Actor, mailbox: Mailbox): void {
    const { head, postponed, examined } = mailbox.state;
    for (let place = Math.max(head, postponed); place < examined; place++) {
      const stored = mailbox.at(place);
      if (stored && 'event' in stored) this.partition.turnLog.note(actor, stored.event, stored, 'postponed');
    }
  }

  /**
   * Makes dead letters of postponed events that a later event has overtaken, so that an old unlock cannot follow a
   * newer lock. The later event overtakes them if it ended the wait that postponed them, or if the waiting region would
   * have handled it afterwards but another region took it.
   */
  #refuseOvertaken(actor: Actor, before: Waiting, place: number, type: string): void {
    if (actor.agent.definition.mailbox.overtaken === 'keep') return;
    const mailbox = actor.mailbox!;
    const goesOn = (id: string): boolean =>
      actor.waits?.includes(id) === true && actor.tree!.children[id] === before.children[id];
    const { position } = before;
    const missed = (id: string): boolean => position.handledAfter(id, type) && !position.handledInRegion(id, type);
    const ended = before.waits.filter((id) => !goesOn(id) || missed(id));
    const reason = `it was postponed, and the later event ${quote(type)} was taken before it`;
    const overtaken = (each: string): boolean => ended.some((id) => position.handledAfter(id, each));
    if (![...mailbox.state.types.keys()].some(overtaken)) return;
    for (let at = mailbox.state.head; at < place; at++) {
      const stored = mailbox.at(at);
      if (!stored || !('event' in stored) || !overtaken(stored.event.type)) continue;
      mailbox.remove(at);
      this.refuse(actor, stored.event, stored, 'OVERTAKEN', reason);
    }
  }
}
