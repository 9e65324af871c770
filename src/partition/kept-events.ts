import type { Actor } from '../actor/actor.js';
import { refusal } from '../actor/answers.js';
import { describeError } from '../actor/failure.js';
import { type Found, RETIRED, warnOfGap } from '../actor/gap-index.js';
import { type Cause, type KeptMail, type Mail, mailOf, rawEvent } from '../actor/mail.js';
import { type Mark, markOf } from '../actor/mark.js';
import type { PartitionServices } from '../actor/partition-services.js';
import type { RunningAgent } from '../actor/running-agent.js';
import type { Schedule } from '../actor/schedule.js';
import { describeGap, fromLabel, type Gap, labelOf } from '../agent/gaps.js';
import { actorId, partitionOf } from '../agent/keys.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Table } from '../store/table.js';
import type { Meta } from './meta.js';

type Stored = KeptMail & { label: string };

type KeptTotals = NonNullable<Meta['kept']>;

/** Begins the key of a record that says up to which stamp an actor's kept events have been overtaken. */
export const OVERTAKEN = '~';

interface Partition extends PartitionServices {
  readonly number: number;
  readonly meta: Meta;
  readonly duplicates: { has(mark: Mark): boolean };
  readonly schedule: Schedule;
  readonly delivery: { refuse(actor: Actor, event: CloudEvent, cause: Cause, code: 'OVERTAKEN', reason: string): void };
  deliver(agent: RunningAgent, key: string, event: CloudEvent, mail: Mail): void;
  take(actor: Actor, event: CloudEvent, mail: Mail): void;
}

/** Counts the records of a partition whose meta record has no totals, as after an import that repartitions. */
export function countKept(table: Table): KeptTotals {
  const totals: KeptTotals = {};
  for (const [id, text] of table.ordered()) if (!id.startsWith(OVERTAKEN)) count(totals, decodeValue(text), 1);
  return totals;
}

function count(totals: KeptTotals, { label, key }: Stored, change: 1 | -1): void {
  const [records, copies] = totals[label] ?? [0, 0];
  if (records + change === 0) delete totals[label];
  else totals[label] = [records + change, copies + (key === undefined ? change : 0)];
}

/**
 * Keeps, in order, the events that another release takes and that cannot wait in an actor's mailbox: this code lacks
 * the agent, cannot tell the key, or has dropped the subject or type, so that the actor must go on without the event.
 * When the partition opens under code that takes them, they are delivered before any newer input.
 */
export class KeptEvents {
  /** The agents that have records here. */
  readonly #agents = new Set<string>();
  /** The stamp of the latest record that an event which is delivered now comes after. */
  #stamp: number;

  constructor(
    private readonly table: Table,
    private readonly totals: KeptTotals,
    private readonly partition: Partition,
  ) {
    this.#stamp = partition.meta.stamp;
    for (const label of Object.keys(totals)) this.#agents.add(fromLabel(label).agent);
  }

  /** The number of records that count as deliveries. A copy counts only when its partition has taken it. */
  get held(): number {
    return Object.values(this.totals).reduce((sum, [records, copies]) => sum + records - copies, 0);
  }

  add(gap: Gap, kept: KeptMail): void {
    const { env, duplicates } = this.partition;
    const { agent, key, mark } = kept;
    // The mark of an earlier delivery may be gone by the time the record is taken.
    const event = !mark && 'event' in kept ? kept.event : undefined;
    if (event && key !== undefined && duplicates.has(markOf(actorId(agent, key), event.source, event.id))) {
      env.counts.duplicates++;
      return;
    }
    const id = this.partition.orderedId();
    this.#stamp = Number.parseInt(id, 36);
    this.#agents.add(agent);
    const label = labelOf(gap);
    if (!this.totals[label]) warnOfGap(env, gap);
    this.#put(id, { ...kept, label });
  }

  /** Drops a record that has a key, for a purge. */
  remove(id: string): void {
    const stored = decodeValue<Stored>(this.table.get(id)!);
    this.#delete(id, stored);
    this.partition.env.counts.dropped++;
  }

  /** To be called when the actor gets an event that is not kept here. Those that are can no longer come before it. */
  overtake(actor: Actor): void {
    if (!this.#agents.has(actor.agent.name) || actor.overtookAt === this.#stamp) return;
    actor.overtookAt = this.#stamp;
    this.table.put(OVERTAKEN + actor.id, String(this.#stamp));
  }

  get inUse(): boolean {
    return this.#agents.size > 0;
  }

  /** Whether this code takes some of the records, or no release does any more. */
  get due(): boolean {
    const stays = ({ kind, later, rekeyed }: Gap): boolean => kind === 'agent' || !later || rekeyed === true;
    const staying = new Set(this.partition.env.gaps.all.filter(stays).map(labelOf));
    return Object.keys(this.totals).some((label) => !staying.has(label));
  }

  /** Delivers those records, oldest first. Yields after each. The partition must take no other input meanwhile. */
  *deliver(): Generator<void> {
    const latest = this.#stamp;
    for (const [id, text] of this.table.stepwise()) {
      if (id.startsWith(OVERTAKEN)) break;
      this.#stamp = Number.parseInt(id, 36);
      yield this.#reconsider(id, decodeValue(text));
    }
    this.#stamp = Math.max(latest, this.#stamp);
    this.#agents.clear();
    for (const label of Object.keys(this.totals)) this.#agents.add(fromLabel(label).agent);
    for (const [id] of this.table.stepwise(OVERTAKEN))
      yield this.#agents.has(id.slice(1, id.indexOf('/'))) ? undefined : this.table.delete(id);
  }

  #put(id: string, stored: Stored): void {
    this.table.put(id, encodeValue(stored, 'event'));
    count(this.totals, stored, 1);
    if (stored.key !== undefined) this.partition.env.counts.held++;
  }

  #delete(id: string, stored: Stored): void {
    this.table.delete(id);
    count(this.totals, stored, -1);
    if (stored.key !== undefined) this.partition.env.counts.held--;
  }

  #reconsider(id: string, stored: Stored): void {
    const { env } = this.partition;
    const agent = env.agents.get(stored.agent);
    const gap = this.#gapOf(agent, stored);
    const stays = gap && gap !== RETIRED && (!agent || !gap.later || stored.key === undefined);
    if (stays && labelOf(gap) === stored.label) return;
    this.#delete(id, stored);
    if (stays) this.#put(id, { ...stored, label: labelOf(gap) });
    else if (gap === RETIRED) this.#drop(stored);
    else if ('event' in stored) this.#deliverEvent(agent!, id, stored);
    else {
      env.counts.processed++;
      const actor = this.partition.actors.get(agent!, stored.key!);
      const { hops, trace, acceptedAt } = stored;
      this.partition.schedule.hear(actor, stored.result, { hops, trace, acceptedAt }, stored.arrivedAt);
    }
  }

  #gapOf(agent: RunningAgent | undefined, stored: Stored): Found {
    const { gaps } = this.partition.env;
    if (!agent) return gaps.ofAgent(stored.agent) ?? RETIRED;
    if (!('event' in stored)) return undefined;
    const event = agent.reread(stored);
    const gone = fromLabel(stored.label).kind === 'type' && !agent.knows(event.type);
    const { subject, on = subject, plain } = stored;
    return gaps.of(agent, event, { via: subject, on, plain }) ?? (gone ? RETIRED : undefined);
  }

  #drop({ key, replyTo, hops }: Stored): void {
    if (key !== undefined) this.partition.env.counts.dropped++;
    const reason = 'the release that takes the event has been retired.';
    if (replyTo) this.partition.answers.give(replyTo, refusal('NOT_HANDLED', reason), hops + 1);
  }

  #deliverEvent(agent: RunningAgent, id: string, stored: Stored & { event: CloudEvent }): void {
    const { env, actors, delivery } = this.partition;
    const { subject, mark } = stored;
    const event = agent.reread(stored);
    const text = encodeValue(event, 'event');
    const mail = mailOf(() => decodeValue(text), stored.arrivedAt, stored, mark ?? markOf('', '', ''));
    mail.on ??= subject;
    mail.raw = () => rawEvent(mail.read(), subject);
    const key = stored.key ?? this.#ownKey(agent, mail, stored);
    if (key === undefined) return;
    const actor = actors.get(agent, key);
    if (subject !== undefined && !agent.subscribesTo(subject)) mail.via = subject;
    if (this.partition.purges.since({ id, agent: agent.name, key })) {
      env.counts.dropped++;
    } else if (Number(this.table.get(OVERTAKEN + actor.id) ?? 0) >= this.#stamp) {
      const reason = `no running code took ${describeGap(fromLabel(stored.label))}, and the actor went on to later events`;
      delivery.refuse(actor, event, mail, 'OVERTAKEN', reason);
    } else if (mark) {
      this.partition.take(actor, event, mail);
    } else {
      // It was counted as having reached the partition when it was kept.
      env.counts.reached--;
      this.partition.deliver(agent, key, event, mail);
    }
  }

  /** The key of a copy, if its actor is in this partition. */
  #ownKey(
    agent: RunningAgent,
    mail: Mail,
    { subject = '', keptBy: [keeper, keepers] = [0, 1] }: Stored,
  ): string | undefined {
    const { env, number, deadLetters } = this.partition;
    const accept = (): void => {
      env.counts.unforeseen++;
      env.counts.reached++;
    };
    try {
      const event = mail.read();
      agent.checkOn(mail.on, event.type);
      const key = agent.keyOf(event, { subject }, env.watch);
      if (partitionOf(key, env.settings.partitions) !== number || partitionOf(key, keepers) !== keeper)
        return undefined;
      accept();
      return key;
    } catch (error) {
      if (number > 0 || keeper > 0) return undefined;
      accept();
      const about = { agent: agent.name, event: mail.read(), raw: mail.raw() };
      deadLetters.add({ stage: 'routing', ...describeError(error, 'INVALID_KEY'), ...about }, mail);
      return undefined;
    }
  }
}
