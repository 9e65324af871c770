import type { Actor } from './actor.js';
import type { Delivery } from './delivery.js';
import { conductOf, lifeOf } from './life.js';
import type { Cause, News } from './mail.js';
import type { PartitionServices } from './partition-services.js';

/** Runs what has fallen due for an actor, and sets its wake for whatever falls due next. */
export class Schedule {
  constructor(
    private readonly partition: PartitionServices,
    private readonly delivery: Delivery,
  ) {}

  /** Runs one retry or one timer that is due at this time. */
  wake(actor: Actor, at: number): void {
    if (!this.#retryDue(actor, at)) this.delivery.own.fireDue(actor, at);
    this.rewake(actor);
  }

  /** Does all that fell due before something arrived for the actor. */
  catchUp(actor: Actor, arrivedAt: number): void {
    if (actor.wakeAt > arrivedAt || actor.parked !== undefined) return;
    this.#retryDue(actor, arrivedAt);
    // A timer that one of these turns sets is due now at the earliest. So after as many turns as there were timers,
    // only deadlines before now may fire. Otherwise a loop of `after: 0` would never end.
    let overdue = actor.timers?.length ?? 0;
    const { env } = this.partition;
    while (this.delivery.own.fireDue(actor, --overdue >= 0 ? arrivedAt : Math.min(arrivedAt, env.time - 1)));
    this.rewake(actor);
  }

  /** Gives an actor the result of its call or ask, or other news of it. */
  hear(actor: Actor, news: News, cause: Cause, arrivedAt: number): void {
    this.partition.broadcasts.reach(actor);
    this.catchUp(actor, arrivedAt);
    this.delivery.own.hear(actor, news, cause, arrivedAt);
  }

  /** Ends a stop or a backoff, and tries a failed turn again now. */
  resume(actor: Actor): void {
    const { mailboxes, calls } = this.partition;
    if (actor.mailbox === undefined || actor.parked !== undefined) return;
    this.delivery.turns.save(actor);
    const { state } = mailboxes.edit(actor);
    if (state.stopped) for (const { id } of actor.calls ?? []) calls.notify(id);
    Object.assign(state, { stopped: false, health: undefined });
    if (state.failed) {
      Object.assign(state.failed, { resumes: state.failed.resumes + 1, afresh: true });
      this.delivery.own.retry(actor);
    }
    this.rewake(actor);
  }

  /** Ends expired backoffs and postponements, and sets the actor's wake to exactly the next thing that is due. */
  rewake(actor: Actor): void {
    const { actors, mailboxes, env } = this.partition;
    const mailbox = actor.mailbox && mailboxes.edit(actor);
    const state = mailbox?.state;
    if (state?.health && state.health.backoffUntil <= env.time) state.health.backoffUntil = 0;
    if (state?.health && state.health.expiresAt <= env.time) state.health = undefined;
    actors.setWake(actor, this.#nextDue(actor));
    if (!mailbox) return;
    if (state!.health) actors.wakeBy(actor, state!.health.backoffUntil || state!.health.expiresAt);
    while (this.delivery.expirePostponed(actor));
    if (this.delivery.hasWork(actor)) mailboxes.ready.add(mailbox);
  }

  /** A timer that waits for earlier mail needs no wake: it is checked before each piece of mail, and after the last. */
  #nextDue(actor: Actor): number {
    if (lifeOf(actor) === 'failed') return actor.mailbox!.state.failed!.retryAt;
    const timer = actor.nextTimer;
    if (timer === undefined || conductOf(actor).timers !== 'fire') return Infinity;
    return timer.at! > this.partition.env.time || this.delivery.own.mayFire(actor, timer) ? timer.at! : Infinity;
  }

  #retryDue(actor: Actor, upTo: number): boolean {
    if (lifeOf(actor) !== 'failed' || actor.mailbox!.state.failed!.retryAt > upTo) return false;
    this.delivery.own.retry(actor);
    return true;
  }
}
