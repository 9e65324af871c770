import { Actors } from '../actor/actors.js';
import { Answers } from '../actor/answers.js';
import { Calls } from '../actor/calls.js';
import { wakeForNewTimers } from '../actor/deploy.js';
import type { Environment } from '../actor/environment.js';
import { Expiries } from '../actor/expiries.js';
import type { Home } from '../actor/home.js';
import type { MailTotals } from '../actor/mailbox.js';
import { countMail, Mailboxes } from '../actor/mailboxes.js';
import { RecentEvents } from '../actor/recent-events.js';
import { Wakes } from '../actor/wakes.js';
import { sortable } from '../store/lines.js';
import type { Records } from '../store/records.js';
import { Audit } from './audit.js';
import { DeadLetters } from './dead-letters.js';
import { Duplicates } from './duplicates.js';
import { Outbox } from './outbox.js';

/** A partition's own record. */
export interface Meta {
  /** The number of its last output. */
  outputs: number;
  /** The last stamp that it gave out. */
  stamp: number;
  /** Records with stamps up to this one were made under another number of partitions, so their ids do not say where they are. */
  repartitionedAt?: number;
  /**
   * The most by which the time in an audit record's id has been ahead of the record's own. Ids only rise, so they stay ahead
   * when the clock is set back, and a search by time must read that much further.
   */
  auditLeadMs?: number;
  /** For each partition, the number of the last output that came here from it. */
  received: number[];
  /** By agent, a digest of the code whose new timers its stored actors have been woken for. */
  timersOf?: Record<string, string>;
  /** Its wakes are all stored by deadline too, and its recent calls will all expire. */
  indexed?: true;
  mail?: MailTotals;
}

export const newMeta = (): Meta => ({ outputs: 0, stamp: 0, received: [] });

export function metaIn(records: Records): Meta {
  const text = records.table('meta').get('meta');
  return text ? JSON.parse(text) : newMeta();
}

/** Everything that one partition keeps, each part over its own table. */
export class Parts implements Home {
  readonly meta: Meta;
  readonly outbox: Outbox;
  readonly wakes: Wakes;
  readonly mailboxes: Mailboxes;
  readonly recent: RecentEvents;
  readonly audit: Audit;
  readonly calls: Calls;
  readonly expiries: Expiries;
  readonly answers: Answers;
  readonly actors: Actors;
  readonly duplicates: Duplicates;
  readonly deadLetters: DeadLetters;

  constructor(
    readonly records: Records,
    readonly env: Environment,
  ) {
    this.meta = metaIn(records);
    this.outbox = new Outbox(records.partition, records.table('outbox'), this.meta.outputs);
    this.wakes = new Wakes(records);
    this.meta.mail ??= countMail(records, env);
    this.mailboxes = new Mailboxes(records, env, this.meta.mail);
    this.recent = new RecentEvents(records.table('remembered'));
    this.audit = new Audit(records.table('audit'), env, this.outbox, this.meta, () => this.orderedId());
    const { wakes } = this;
    this.expiries = new Expiries(records.table('expiries'), wakes, this);
    this.calls = new Calls(records, env, this.audit, this.expiries);
    this.answers = new Answers(records.table('answers'), this.expiries, this);
    this.actors = new Actors(records.table('actors'), wakes, this.expiries, this);
    this.duplicates = new Duplicates(records.table('marks'), env);
    this.deadLetters = new DeadLetters(records.table('deadLetters'), env, this.answers, () => this.orderedId());
  }

  /**
   * What has to be done after the partition is opened, and takes time in proportion to what it holds. It yields after
   * each small step, so that turns and commits can go between; or false, to be left alone for a while.
   */
  *recover(): Generator<unknown> {
    const { meta, env, records, wakes } = this;
    if (!meta.indexed) {
      yield* wakes.index();
      yield* this.calls.index();
      meta.indexed = true;
    }
    meta.timersOf ??= {};
    yield* wakeForNewTimers(env, records.table('actors'), wakes, meta.timersOf);
    yield* this.mailboxes.reopen();
  }

  saveMeta(): void {
    this.meta.outputs = this.outbox.last;
    this.records.table('meta').put('meta', JSON.stringify(this.meta));
  }

  /** An id that sorts by time across partitions, and says which partition made the record. */
  orderedId(): string {
    const stamp = Math.max(Math.floor(this.env.time) * 1000, this.env.stamp + 1, this.meta.stamp + 1);
    this.env.stamp = stamp;
    this.meta.stamp = stamp;
    return `${sortable(stamp)}-${this.records.partition}`;
  }
}

/** The partition that made the record with this id, or -1 if it is no such id. */
export function partitionOfId(id: string): number {
  return Number(/^[0-9a-z]{11}-(\d{1,3})(-|$)/.exec(id)?.[1] ?? -1);
}
