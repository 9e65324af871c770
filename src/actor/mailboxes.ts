import { labelOf } from '../agent/gaps.js';
import { encodeValue } from '../event/encode-value.js';
import type { Records } from '../store/records.js';
import type { Table } from '../store/table.js';
import type { Actor } from './actor.js';
import type { Environment } from './environment.js';
import { lifeOf } from './life.js';
import { Mailbox, type MailboxState, type MailTotals } from './mailbox.js';

/** Tells the host that senders to this actor must wait, or no longer need to. */
export interface Pressure {
  actorId: string;
  /** Events beyond the mailbox's size: 0 when it is just full, negative when there is room again. */
  excess: number;
  /** Descriptors of the events that the waiting actor takes at once, and that are admitted despite a full mailbox. */
  urgent: readonly string[];
}

/** After a partition opens, `reopen` pauses while this many mailboxes are ready. */
const MAX_REOPENED = 1000;

/** Counts the mail of a partition whose meta record has no totals, as in format 1. */
export function countMail(records: Records, env: Environment): MailTotals {
  const totals: MailTotals = { mailboxes: 0, events: 0, bytes: 0 };
  for (const [actorId, stored] of records.table('mailboxes').ordered()) {
    const { size, state } = new Mailbox(actorId, stored, records.table('heldMail'), env, totals);
    totals.mailboxes++;
    totals.events += size;
    totals.bytes += state.bytes;
    addToKept(totals, state.kept, 1);
  }
  return totals;
}

function addToKept(totals: MailTotals, kept: MailboxState['kept'], sign: 1 | -1): void {
  if (kept === undefined) return;
  const [label, events] = kept;
  totals.kept ??= {};
  totals.kept[label] = (totals.kept[label] ?? 0) + sign * events;
  if (totals.kept[label] === 0) delete totals.kept[label];
}

/** The mailboxes of one partition. A mailbox stays in memory while its actor does, or while its mail can run soon. */
export class Mailboxes {
  /** The mailboxes whose actors may be able to take mail, in the order in which they get to try. */
  readonly ready = new Set<Mailbox>();
  /** By actor id: the places below this one still have the mail of a purged actor, so a new mailbox begins there. */
  readonly reserved = new Map<string, number>();
  /** The erased mailboxes whose senders the host may be holding back. */
  readonly #erased: string[] = [];
  readonly #loaded = new Map<string, Mailbox>();
  readonly #changed = new Set<Actor>();
  readonly #table: Table;
  readonly #run: string;

  constructor(
    private readonly records: Records,
    private readonly env: Environment,
    readonly totals: MailTotals,
    /** Is told of each actor whose mailbox is stored, because that holds its status. */
    private readonly onStored: (actor: Actor) => void,
  ) {
    this.#table = records.table('mailboxes');
    this.#run = env.newId();
  }

  /** Loads every stored mailbox, so that the deployed code tries its mail. Yields after each, or `false` to pause. */
  *reopen(): Generator<false | undefined> {
    for (const [actorId] of this.#table.walk()) {
      this.of(actorId);
      yield;
      while (this.ready.size >= MAX_REOPENED) yield false;
    }
  }

  /** The mailboxes in memory. Mail in any other can be taken only after a timer, a call's result or a deploy. */
  all(): Iterable<Mailbox> {
    return this.#loaded.values();
  }

  of(actorId: string): Mailbox | undefined {
    if (this.totals.mailboxes === 0) return undefined;
    const loaded = this.#loaded.get(actorId);
    const stored = loaded ? undefined : this.#table.get(actorId);
    return stored === undefined ? loaded : this.#load(actorId, stored);
  }

  /** The actor's mailbox, made if need be, and marked as changed. */
  edit(actor: Actor): Mailbox {
    if (!actor.mailbox) {
      actor.mailbox = this.#load(actor.id, undefined);
      actor.mailbox.state.head = actor.mailbox.state.tail = this.reserved.get(actor.id) ?? 0;
      this.totals.mailboxes++;
    }
    this.#changed.add(actor);
    return actor.mailbox;
  }

  /** Removes a purged actor's mailbox. Returns the places of its mail, whose records the caller must remove. */
  erase(actorId: string): { head: number; tail: number } | undefined {
    const mailbox = this.of(actorId);
    if (!mailbox) return undefined;
    const { totals, env } = this;
    const { state, size } = mailbox;
    const { head, tail } = state;
    state.head = tail;
    totals.events -= size;
    totals.bytes -= state.bytes;
    addToKept(totals, state.kept, -1);
    env.counts.held -= size;
    env.counts.dropped += size;
    for (const actor of this.#changed) if (actor.id === actorId) this.#changed.delete(actor);
    this.#remove(mailbox);
    if (mailbox.full) this.#erased.push(actorId);
    if (head < tail) this.reserved.set(actorId, tail);
    return head < tail ? { head, tail } : undefined;
  }

  /** Drops from memory the mailboxes of inactive actors, unless their mail can run soon. All must be saved first. */
  passivate(isActive: (actorId: string) => boolean): void {
    for (const [actorId, mailbox] of this.#loaded) {
      const runsSoon = this.ready.has(mailbox) || (mailbox.backoffUntil > 0 && !mailbox.empty);
      if (!runsSoon && !isActive(actorId)) this.#loaded.delete(actorId);
    }
  }

  /** Brings the table up to date, for a read of these actors. */
  store(actors: Iterable<Actor> = this.#changed): void {
    for (const actor of actors) {
      if (!this.#changed.has(actor)) continue;
      this.#table.put(actor.id, encodeValue(actor.mailbox!.state, 'mailbox'));
      this.onStored(actor);
    }
  }

  /** Puts the changes in the next commit. */
  save(pressures: Pressure[]): void {
    for (const actorId of this.#erased.splice(0)) pressures.push({ actorId, excess: -1, urgent: [] });
    for (const actor of this.#changed) {
      const mailbox = actor.mailbox!;
      const { size, overflow } = actor.agent.definition.mailbox;
      const excess = mailbox.size - size;
      this.#recount(actor, mailbox);
      if (overflow === 'wait' && excess >= 0) {
        mailbox.full = true;
        pressures.push({
          actorId: actor.id,
          excess,
          urgent: lifeOf(actor) === 'waiting' ? actor.position!.descriptors : [],
        });
      } else if (mailbox.full) {
        mailbox.full = false;
        pressures.push({ actorId: actor.id, excess: -1, urgent: [] });
      }
      if (!mailbox.blank) {
        this.#table.put(actor.id, encodeValue(mailbox.state, 'mailbox'));
      } else {
        this.#remove(mailbox);
        actor.mailbox = undefined;
      }
      this.onStored(actor);
    }
    this.#changed.clear();
  }

  #remove(mailbox: Mailbox): void {
    this.#table.delete(mailbox.actorId);
    this.#loaded.delete(mailbox.actorId);
    this.totals.mailboxes--;
    this.ready.delete(mailbox);
  }

  #recount({ agent, parked }: Actor, { state, size }: Mailbox): void {
    const label = parked === undefined ? state.awaits?.label : labelOf({ agent: agent.name, kind: 'state', name: '' });
    if (label === undefined && state.kept === undefined) return;
    addToKept(this.totals, state.kept, -1);
    state.kept = label === undefined ? undefined : [label, size];
    addToKept(this.totals, state.kept, 1);
  }

  #load(actorId: string, stored: string | undefined): Mailbox {
    const mailbox = new Mailbox(actorId, stored, this.records.table('heldMail'), this.env, this.totals);
    const { state } = mailbox;
    this.#loaded.set(actorId, mailbox);
    // The host may still think that the mailbox is full. Assuming so makes `save` tell the host if it is not.
    mailbox.full = !mailbox.empty;
    if (state.run === this.#run) return mailbox;
    state.run = this.#run;
    state.waitedAt = undefined;
    if (state.awaits) state.awaits = undefined;
    if (!mailbox.empty && this.env.gaps.hasDropped) state.inherited = true;
    // The partition was reopened, perhaps with new code that fixes the failure, so retry at once.
    if (state.failed) Object.assign(state.failed, { retryAt: 0, afresh: true });
    if (state.failed || !mailbox.empty) this.ready.add(mailbox);
    return mailbox;
  }
}
