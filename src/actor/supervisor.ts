import type { ChartEvent } from '../statechart/chart.js';
import type { Actor } from './actor.js';
import { encodeActor } from './actor-record.js';
import { refusal } from './answers.js';
import type { Described, Failure } from './failure.js';
import { afterFailure, nextRetry } from './health.js';
import type { Cause } from './mail.js';
import { type Mark, markOf } from './mark.js';
import { announcement } from './outputs.js';
import type { PartitionServices } from './partition-services.js';
import type { Turn } from './turn.js';

type RunTurn = (
  actor: Actor,
  turn: { event: undefined; cause: Cause; mark: Mark; act(turn: Turn): void },
) => Described | undefined;

const MAX_TEXT_LENGTH = 2048;

/** The type of event that an actor's history shows for a restart. */
const RESTART = 'callboard.restart';

/** Decides what becomes of an actor whose turn has failed, by its agent's `supervision`. */
export class Supervisor {
  constructor(
    private readonly partition: PartitionServices,
    private readonly runTurn: RunTurn,
  ) {}

  /** Makes the event a dead letter, and applies the agent's strategy. */
  eventFailed(actor: Actor, failure: Failure, cause: Cause): void {
    const { env, actors, mailboxes, deadLetters } = this.partition;
    const { supervision } = actor.agent.definition;
    const deadLetter = deadLetters.add({ ...failure, agent: actor.agent.name, key: actor.key }, cause);
    const { state } = mailboxes.edit(actor);
    state.health = afterFailure(state.health, supervision, env.time, env.clock);
    actors.wakeBy(actor, state.health.backoffUntil || state.health.expiresAt);
    this.#report(actor, failure, cause, { deadLetter, backoffMs: Math.max(state.health.backoffUntil - env.time, 0) });

    if (supervision.strategy === 'stop') {
      state.stopped = true;
      mailboxes.ready.add(actor.mailbox!);
      this.#announce(actor, 'stopped', { deadLetter }, cause);
    } else if (supervision.strategy === 'restart' && this.#restart(actor, cause)) {
      this.#announce(actor, 'restarted', { deadLetter }, cause);
    }
  }

  /** As `eventFailed`, for an event from the actor's own timer or call. The host never counted such an event. */
  ownEventFailed(actor: Actor, failure: Omit<Failure, 'stage'>, cause: Cause): void {
    this.partition.env.counts.unforeseen++;
    this.partition.env.counts.reached++;
    this.eventFailed(actor, { stage: 'timer', ...failure }, cause);
  }

  /**
   * Whether to restart the actor when the turn of a timer or of a call's error fails, instead of retrying that turn. It
   * is not restarted during a backoff: that holds back only mail, so an initial state that makes the same call would
   * loop.
   */
  restartsNow(actor: Actor): boolean {
    const backingOff = (actor.mailbox?.backoffUntil ?? 0) > this.partition.env.time;
    return actor.agent.definition.supervision.strategy === 'restart' && !backingOff && this.#canBegin(actor);
  }

  /** Makes the actor `failed`, or keeps it so. The timer, or the result at `place` in the mailbox, is kept to retry. */
  keptFailed(actor: Actor, error: Described, event: ChartEvent, cause: Cause, place?: number): void {
    const { env, actors, mailboxes } = this.partition;
    const { supervision } = actor.agent.definition;
    const { state } = mailboxes.edit(actor);
    const { since = env.time, attempts = 0, resumes = 0 } = state.failed ?? {};
    const [reason, stack] = [error.reason, error.stack].map((text) => text?.slice(0, MAX_TEXT_LENGTH));
    const { code } = error;
    const failed = {
      code,
      reason: reason!,
      stack,
      type: event.type,
      place,
      since,
      attempts: attempts + 1,
      resumes,
      retryAt: 0,
    };
    failed.retryAt = nextRetry(failed, supervision, env.time, env.clock);
    state.failed = failed;
    if (supervision.strategy === 'stop') {
      this.ownEventFailed(actor, { ...error, event, kept: true }, cause);
      return;
    }
    actors.setWake(actor, failed.retryAt);
    if (attempts > 0) return;
    const fields = { agent: actor.agent.name, key: actor.key, type: event.type, code, reason, stack };
    env.logger.error(
      env.observer.withTraceId(fields, cause),
      'an actor has failed; its turn is tried again, and its mail waits',
    );
    this.#report(actor, error, cause, { backoffMs: failed.retryAt - env.time });
  }

  #report(actor: Actor, { reason }: Described, cause: Cause, more: object): void {
    const { env } = this.partition;
    env.counts.restarts++;
    env.observer.count(actor.agent.name, 'failures');
    const { strategy } = actor.agent.definition.supervision;
    this.#announce(actor, 'failed', { ...more, reason: reason.slice(0, 1024), strategy }, cause);
  }

  /** If the initial transition fails, the actor stays as it was. */
  #restart(actor: Actor, { hops }: Cause): boolean {
    const { actors, answers, turnLog } = this.partition;
    if (!this.#canBegin(actor)) return false;
    const { started, asks = [] } = actor;
    for (const ask of asks)
      answers.give(ask, refusal('TURN_FAILED', 'the actor was restarted before it replied.'), hops + 1);
    const noted = turnLog.sees(actor) ? turnLog.begin(actor, { type: RESTART }, { hops }) : undefined;
    actors.reset(actor);
    let ran = noted;
    this.#begin(actor, (turn) => {
      actor.started = started;
      turn.start();
      ran = noted && turnLog.ran(actor, noted);
    });
    if (ran) turnLog.end(actor, ran, 'taken');
    return true;
  }

  /** Whether the initial transition would succeed. It is tried in a turn that is then undone. */
  #canBegin(actor: Actor): boolean {
    const { input, startOn } = actor.agent.definition;
    // An actor that never started has no input to restart with.
    if (!actor.exists && (input || startOn || actor.agent.chart.root.takesInput)) return false;
    let began = false;
    this.#begin(actor, (turn) => {
      actor.timers = actor.calls = actor.tree = actor.asks = undefined;
      turn.start();
      encodeActor(actor);
      began = true;
      throw new Error('undone');
    });
    return began;
  }

  #begin(actor: Actor, act: (turn: Turn) => void): void {
    this.runTurn(actor, { event: undefined, cause: { hops: 0 }, mark: markOf(actor.id, '', 'restart'), act });
  }

  #announce(actor: Actor, what: string, data: object, { hops }: Cause): void {
    const { env, outbox } = this.partition;
    outbox.add(
      announcement(env, `actor.${what}`, actor.id, { agent: actor.agent.name, key: actor.key, ...data }, hops + 1),
    );
  }
}
