import { APPROVAL_GRANTED } from '../agent/approval.js';
import { toolError } from '../agent/call-error.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { CallChange, ChartEvent } from '../statechart/chart.js';
import type { Member } from '../statechart/member.js';
import { type ChartState, ROOT } from '../statechart/tree.js';
import type { Actor, Call, Timer } from './actor.js';
import { errorOf, mayHaveActed } from './call-record.js';
import type { Described } from './failure.js';
import { conductOf } from './life.js';
import type { Cause, News } from './mail.js';
import { RESULT, type StoredMail } from './mailbox.js';
import { markOf, setMark } from './mark.js';
import type { PartitionServices } from './partition-services.js';
import { firstUnexamined } from './postponing.js';
import { reviveThrown, withThrown } from './thrown.js';
import type { Turn } from './turn.js';
import type { OwnTurn, TurnRunner } from './turn-runner.js';

type StoredNews = StoredMail & { result: News };

/** Gives an actor the events that it caused itself: its timers, and news from its calls. These are never postponed. */
export class OwnEvents {
  constructor(
    private readonly partition: PartitionServices,
    private readonly turns: TurnRunner,
  ) {}

  /** Fires the actor's earliest timer, if its deadline is no later than `upTo` and nothing must go first. */
  fireDue(actor: Actor, upTo: number): boolean {
    if (!((actor.nextTimer?.at ?? Infinity) <= upTo)) return false;
    this.turns.save(actor);
    const timer = actor.nextTimer;
    if (!timer || timer.at! > upTo || !this.mayFire(actor, timer)) return false;
    this.#fire(actor, timer);
    return true;
  }

  /** Whether the timer may fire. Mail that arrived before its deadline goes first, unless that mail is postponed. */
  mayFire(actor: Actor, { at }: Timer): boolean {
    const { mailbox } = actor;
    if (conductOf(actor).timers !== 'fire') return false;
    if (mailbox === undefined || mailbox.empty) return true;
    return (mailbox.at(firstUnexamined(actor, mailbox))?.arrivedAt ?? Infinity) >= at!;
  }

  /** Gives the actor news of a call now, or stores it in the mailbox if the actor is held up or something is first. */
  hear(actor: Actor, result: News, cause: Cause, arrivedAt: number, saveLater = true): void {
    const { hops, trace, origin, acceptedAt } = cause;
    const overdue = (actor.nextTimer?.at ?? Infinity) <= arrivedAt;
    // A save encodes the whole tree, so the results of many children share one save. With tracing each turn is saved at
    // once, because its span must show whether the save failed.
    const unsaved =
      saveLater &&
      !overdue &&
      actor.mailbox === undefined &&
      !this.partition.env.observer.tracing &&
      actor.calls?.some(({ id }) => id === result.call);
    if (!unsaved) this.turns.save(actor);
    const { results } = conductOf(actor);
    if (results === 'drop') return;
    const stored = { result, arrivedAt, acceptedAt, hops, trace, origin, mark0: 0, mark1: 0, mark2: 0 };
    if (results === 'hold' || overdue || actor.mailbox?.state.types.has(RESULT)) this.#hold(actor, stored);
    else this.takeNews(actor, stored, undefined, unsaved);
    this.#lookAtMail(actor);
  }

  /** Runs the turn for news of a call, unless the call was stopped. `place` is set if the news is in the mailbox. */
  takeNews(actor: Actor, given: StoredNews, place?: number, saveLater = false): void {
    const call = actor.calls?.find(({ id }) => id === given.result.call);
    // Keep a copy for running the turn again, because the machine may change the result in place.
    const text = place === undefined ? encodeValue(given.result, 'result') : '';
    const again = (): void => this.hear(actor, decodeValue(text), given, given.arrivedAt, false);
    const own = call && this.#turnFor(actor, call, given);
    const error = own && this.turns.takeOwn(actor, own, saveLater ? again : undefined);
    // The failure ran the unsaved turns again. If one of those failed too, it must stay ahead of this news.
    if (error && saveLater && actor.mailbox !== undefined) {
      again();
      return;
    }
    // A callback's events come from outside, like mail. A bad one becomes a dead letter and does not block the actor.
    const ends = !('sent' in given.result || 'emitted' in given.result || 'context' in given.result);
    // The actor becomes `failed` and keeps the news for a retry, unless its strategy is to restart. A successful result
    // is always kept, because a restart would repeat a call that has already had its effect.
    if (error && (ends || !call!.lasting) && ('output' in given.result || !this.turns.supervisor.restartsNow(actor))) {
      this.turns.supervisor.keptFailed(
        actor,
        error,
        own.event,
        own.cause,
        place ?? this.#hold(actor, { ...given, result: decodeValue(text) }),
      );
      return;
    }
    if (place !== undefined) this.partition.mailboxes.edit(actor).remove(place);
    if (error || !saveLater) this.#ended(actor, own, error);
  }

  /** Tries the turn of a failed actor again. */
  retry(actor: Actor): void {
    const mailbox = this.partition.mailboxes.edit(actor);
    const { place, afresh } = mailbox.state.failed!;
    const stored = place === undefined ? undefined : (mailbox.at(place) as StoredNews);
    const timer = actor.nextTimer;
    if (stored) this.takeNews(actor, afresh ? { ...stored, hops: 0 } : stored, place);
    // A deploy may have taken the timer away.
    else if (timer && timer.at! <= this.partition.env.time && !timer.call) this.#fire(actor, timer);
    else mailbox.state.failed = undefined;
    this.#lookAtMail(actor);
  }

  /** Gives the actor the event of a dead letter that came from one of its timers or calls. */
  replay(actor: Actor, event: ChartEvent, member: number | undefined, id: string, acceptedAt: number): void {
    const act = (turn: Turn): void => void turn.step(event, member);
    const own = { event, member, cause: { hops: 0, acceptedAt }, mark: markOf(actor.id, 'replay', id), act };
    const error = this.turns.takeOwn(actor, own);
    if (!error) for (const count of ['unforeseen', 'reached', 'processed'] as const) this.partition.env.counts[count]++;
    this.#ended(actor, own, error);
    this.#lookAtMail(actor);
  }

  #fire(actor: Actor, timer: Timer): void {
    if (actor.mailbox?.state.failed === undefined) this.partition.env.counts.timersFired++;
    if (timer.call) {
      this.#expire(actor, timer);
      return;
    }
    const event = timer.event ?? { type: timer.id };
    const mark = this.#markOf(actor, timer.id, String(timer.at));
    const act = (turn: Turn): void => {
      if (timer.cron) actor.cronAt = Math.max(actor.cronAt ?? 0, timer.at!);
      if (timer.event) {
        actor.removeTimer(timer);
        actor.loosenNamesake(timer);
      } else {
        timer.at = null;
      }
      turn.step(event, timer.to);
    };
    // A deadline of 0 is no time. It only puts the timer first.
    const cause = { hops: 0, ask: timer.ask, caller: timer.caller, acceptedAt: timer.at || undefined };
    const own = { event, member: timer.to, cause, mark, act };
    const error = this.turns.takeOwn(actor, own);
    if (error && !this.turns.supervisor.restartsNow(actor))
      this.turns.supervisor.keptFailed(actor, error, event, own.cause);
    else this.#ended(actor, own, error);
    this.#lookAtMail(actor);
  }

  #ended(
    actor: Actor,
    own: (OwnTurn & { member?: number | undefined }) | undefined,
    error: Described | undefined,
  ): void {
    if (actor.mailbox?.state.failed) this.partition.mailboxes.edit(actor).state.failed = undefined;
    if (error)
      this.turns.supervisor.ownEventFailed(actor, { ...error, event: own!.event, member: own!.member }, own!.cause);
  }

  #markOf(actor: Actor, name: string, id: string) {
    return markOf(actor.id, `${name}${actor.mailbox?.state.failed?.resumes || ''}`, id);
  }

  #turnFor(actor: Actor, call: Call, stored: StoredNews) {
    const { result: news, hops, trace, origin, acceptedAt = stored.arrivedAt } = stored;
    const tree = actor.tree!;
    const child = tree.members.get(call.child)!;
    const findRef = (number: number, id: string): Member => tree.member(number, id);
    const turnOf = (event: ChartEvent, act: OwnTurn['act'], member?: number, distinction = '') => ({
      event,
      member: member || undefined,
      cause: { hops, trace, origin, ask: call.ask, caller: call.caller, acceptedAt },
      mark: this.#markOf(actor, distinction, call.id),
      act,
    });
    const settle = (turn: Turn, change: CallChange): void => {
      if (!('context' in change)) actor.removeCall(call);
      actor.agent.chart.settle(actor as ChartState, call.child, change, turn);
    };
    const parent = child.parent!.number;
    const about = (what: string, more: object) => ({ type: `xstate.${what}.${child.id}`, ...more, actorId: child.id });

    if ('output' in news) {
      return turnOf(
        { type: `xstate.done.actor.${child.id}`, output: news.output, actorId: child.id } as ChartEvent,
        (turn) => settle(turn, { output: news.output }),
        parent,
      );
    }
    if ('error' in news) {
      return turnOf(about('error.actor', { error: news.error }), (turn) => settle(turn, { error: news.error }), parent);
    }
    if ('thrown' in news) {
      const event = about('error.actor', { error: reviveThrown(news.thrown) });
      return turnOf(event, (turn) => withThrown(news.thrown, (error) => settle(turn, { error })), parent);
    }
    if ('context' in news) {
      const act = (turn: Turn): void => settle(turn, { context: decodeValue(news.context, findRef) });
      return turnOf(about('snapshot', { snapshot: { context: decodeValue(news.context) } }), act, parent, news.context);
    }
    if ('emitted' in news) {
      const event = decodeValue<ChartEvent>(news.emitted);
      return turnOf(event, (turn) => turn.emit(event), ROOT, news.emitted);
    }
    if ('sent' in news) {
      const to = typeof news.to === 'number' ? news.to : tree.bySystemId.get(news.to)?.number;
      const act = (turn: Turn): void => void turn.step(decodeValue(news.sent, findRef), to);
      return to === undefined ? undefined : turnOf(decodeValue(news.sent), act, to, news.sent);
    }
    const notice = news.pending as CloudEvent<string, object>;
    const event = { ...notice, data: { ...notice.data, invokeId: child.id } };
    const listener = nearestHandling(actor, child, event.type);
    const act = (turn: Turn): void => void turn.step(event, listener);
    // The id of each notice is the call's with another ending, so each of their turns has its own mark.
    return listener === undefined
      ? undefined
      : turnOf(event, act, listener, `pending${event.id.slice(call.id.length)}`);
  }

  /** Stores the news in the mailbox, and returns its place. */
  #hold(actor: Actor, stored: StoredNews): number {
    const mailbox = this.partition.mailboxes.edit(actor);
    mailbox.push(setMark(stored, actor.id, '', stored.result.call), false);
    return mailbox.state.tail - 1;
  }

  /** Ends an ask or an approval whose deadline has passed, and gives the actor an error as the result. */
  #expire(actor: Actor, timer: Timer): void {
    const { calls, env, actors } = this.partition;
    const id = timer.call!;
    const call = calls.get(id);
    actor.removeTimer(timer);
    actors.save(actor);
    // The call was approved, and may have ended, while the actor was parked and this timer could not be removed.
    if (call ? call.approval?.by !== undefined : timer.approval) return;
    if (call) {
      calls.remove(id);
      calls.record(call, { kind: 'approval', outcome: 'expired' });
      env.observer.approvalEnded(call, 'expired');
    }
    const error = call
      ? errorOf(call, mayHaveActed(actor, call), 'EXPIRED', 'nobody decided on the call before its approval expired')
      : toolError('TIMEOUT', 'the ask got no reply before its deadline', 'ask', id);
    const cause = { hops: 0, trace: call?.trace, origin: call?.event };
    this.takeNews(actor, { result: { call: id, error }, arrivedAt: timer.at!, ...cause, ...markOf(actor.id, '', id) });
    this.#lookAtMail(actor);
  }

  #lookAtMail({ mailbox }: Actor): void {
    if (mailbox && !mailbox.empty) this.partition.mailboxes.ready.add(mailbox);
  }
}

/** The number of the innermost machine around a child that has a transition for this type. */
function nearestHandling(actor: Actor, child: Member, type: string): number | undefined {
  for (let at = child.parent; at; at = at.parent) {
    const position = (at.number === ROOT ? actor : at.state)?.position;
    // A machine with a wildcard may have been written before there was such an event, so it must ask for it by name.
    if (type === APPROVAL_GRANTED ? position?.descriptors.includes(type) : position?.handles(type)) return at.number;
  }
  return undefined;
}
