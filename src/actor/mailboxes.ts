import type { Records } from '../store/records.js';
import { encodeValue } from '../value/encode-value.js';
import type { Actor } from './actor.js';
import type { Environment } from './environment.js';
import { lifeOf } from './life.js';
import { Mailbox } from './mailbox.js';

/** Tells the host that senders to this actor must wait, or no longer need to. */
export interface Pressure {
  actorId: string;
  /** Events beyond the mailbox's size: 0 when it is just full, negative when there is room again. */
  excess: number;
  /** What the actor would take at once, in spite of that. */
  urgent: readonly string[];
}

/** The mailboxes of one partition. */
export class Mailboxes {
  /** Those whose actors may be able to take mail, in the order in which they get to try. */
  readonly ready = new Set<Mailbox>();
  readonly #all = new Map<string, Mailbox>();
  readonly #changed = new Set<Actor>();
  readonly #full = new Set<string>();

  constructor(
    private readonly records: Records,
    private readonly env: Environment,
  ) {
    for (const [actorId, stored] of records.table('mailboxes').all()) {
      const mailbox = new Mailbox(actorId, stored, records.table('heldMail'), env);
      this.#all.set(actorId, mailbox);
      // This may be new code, with which the turn succeeds.
      if (mailbox.state.failed) Object.assign(mailbox.state.failed, { retryAt: 0, afresh: true });
      if (mailbox.state.failed || !mailbox.empty) this.ready.add(mailbox);
      // The host may have heard from an earlier shard that it is full.
      if (!mailbox.empty) this.#full.add(actorId);
    }
  }

  all(): Iterable<Mailbox> {
    return this.#all.values();
  }

  of(actorId: string): Mailbox | undefined {
    return this.#all.size === 0 ? undefined : this.#all.get(actorId);
  }

  /** The actor's mailbox, made if need be, and marked as changed. */
  edit(actor: Actor): Mailbox {
    if (!actor.mailbox) {
      actor.mailbox = new Mailbox(actor.id, undefined, this.records.table('heldMail'), this.env);
      this.#all.set(actor.id, actor.mailbox);
    }
    this.#changed.add(actor);
    return actor.mailbox;
  }

  /** Puts the changes in the next commit. */
  save(pressures: Pressure[]): void {
    for (const actor of this.#changed) {
      const mailbox = actor.mailbox!;
      const { size, overflow } = actor.agent.definition.mailbox;
      const excess = mailbox.size - size;
      if (overflow === 'wait' && excess >= 0) {
        this.#full.add(actor.id);
        pressures.push({
          actorId: actor.id,
          excess,
          urgent: lifeOf(actor) === 'waiting' ? actor.position!.descriptors : [],
        });
      } else if (this.#full.delete(actor.id)) {
        pressures.push({ actorId: actor.id, excess: -1, urgent: [] });
      }
      if (!mailbox.blank) {
        this.records.table('mailboxes').put(actor.id, encodeValue(mailbox.state, 'mailbox'));
      } else {
        this.records.table('mailboxes').delete(actor.id);
        this.#all.delete(actor.id);
        this.ready.delete(mailbox);
        actor.mailbox = undefined;
      }
    }
    this.#changed.clear();
  }
}
