import type { CallRecord } from '../../actor/call-record.js';
import { sourceOf } from '../../actor/outputs.js';
import { actorId, partitionOf } from '../../agent/keys.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import type { Table } from '../../store/table.js';
import { timeOfId } from '../audit-search.js';
import { eraseActor } from './erase-actor.js';
import { purgedKey } from './purged-key.js';
import type { Purge, Purging } from './purging.js';
import { sweep } from './sweep.js';
import { senderOf } from './whose.js';

/**
 * Begins the key of a tombstone, which names a purged actor by its `purgedKey`. It holds the id of the last purge, and
 * the number of the partition's last output before that.
 */
const TOMBSTONE = '~';
/** The key of the partition's `Uncompacted`. It lies between the unfinished purges and the tombstones. */
const UNCOMPACTED = '~';
/** How many purges one sweep serves. */
const PURGES_AT_ONCE = 1000;

/** The ids of the first and the last finished purge whose bytes may still be in files and streams. */
export interface Uncompacted {
  first: string;
  last: string;
  /** What the last compaction had to leave. See `undelivered`. */
  behind?: string;
}

/** What a compaction covers: the purges before `upTo`, but for what it must leave `behind`. */
export interface Folded {
  upTo: string;
  behind?: string | undefined;
}

export const uncompactedIn = (table: Table): Uncompacted | undefined =>
  JSON.parse(table.get(UNCOMPACTED) ?? 'null') ?? undefined;

type Named = { agent: string; key: string };

const tombstoneOf = ({ agent, key }: Named): string => `${TOMBSTONE}${agent}/${purgedKey(key)}`;

/**
 * One partition's purges. A purge removes at once what the actor's key leads to. The rest must be searched for, which a
 * sweep does between turns, and a record of the purge stays until that is done. The sweep takes only what has an older id
 * than the purge, so it leaves alone a fresh actor with the same key.
 */
export class Purges {
  /** No tombstone has a later id. Empty if there are none, and then nothing is looked up. */
  #latest = '';
  /** Nor has one a later output. */
  #outputs = 0;
  /** The id of the oldest purge that is unfinished, if a sweep is under way. */
  #oldest: string | undefined;

  constructor(
    private readonly table: Table,
    private readonly partition: Purging,
  ) {
    const [tombstone] = table.ordered(TOMBSTONE);
    if (tombstone) [this.#latest, this.#outputs] = [partition.idOf(partition.meta.stamp + 1), partition.meta.outputs];
  }

  /** Takes up the purges that were unfinished when the partition was last open. */
  resume(): void {
    for (const { id, agent, key, mail } of this.#unfinished()) {
      if (mail) this.partition.mailboxes.reserved.set(actorId(agent, key), mail.tail);
      this.#sweepSoon(id);
    }
  }

  /** Every partition is told of a purge, because an event that never reached its actor may be kept elsewhere. */
  begin(agent: string, key: string, caller: string | undefined): void {
    const { partition } = this;
    const { env, audit, outbox, broadcasts, actors } = partition;
    const isHome = partitionOf(key, env.settings.partitions) === partition.number;
    const running = isHome && !broadcasts.untilNow()() ? env.agents.get(agent) : undefined;
    if (running) broadcasts.reach(actors.get(running, key));
    // The actor's unsaved turns may still make calls, audit records and dead letters, which must get older ids.
    partition.delivery.turns.saveAll();
    audit.endBlock();
    partition.subscriptions.endBlocks();
    const purge: Purge = { id: partition.orderedId(), agent, key };
    if (isHome) {
      [this.#latest, this.#outputs] = [purge.id, outbox.last];
      this.table.put(tombstoneOf(purge), `${purge.id} ${outbox.last}`);
      Object.assign(purge, eraseActor(partition, agent, key));
      audit.addAct({ act: 'purge', caller, agent, key: purgedKey(key) });
    }
    this.table.put(purge.id, JSON.stringify(purge));
    this.#sweepSoon(purge.id);
  }

  /** Whether every purge up to this id is finished. */
  sweptUpTo(id: string): boolean {
    return this.#oldest === undefined || this.#oldest > id;
  }

  get uncompacted(): Uncompacted | undefined {
    return uncompactedIn(this.table);
  }

  compacted({ upTo, behind }: Folded): void {
    const { first = '', last = '' } = this.uncompacted ?? {};
    if (last < upTo && behind === undefined) this.table.delete(UNCOMPACTED);
    else if (first < upTo)
      this.table.put(UNCOMPACTED, JSON.stringify({ first: upTo, last: last < upTo ? upTo : last, behind }));
  }

  /** Whether the actor has been purged since the call or record with this id was made. Nothing of that may be stored. */
  since(made: Pick<CallRecord, 'id' | 'agent' | 'key'>): boolean {
    return made.id < this.#latest && made.id < (this.table.get(tombstoneOf(made)) ?? '');
  }

  /** Whether the actor that published the event has been purged since. */
  sincePublishing(event: CloudEvent): boolean {
    const sender = this.#latest === '' ? undefined : senderOf(event);
    const tombstone = sender && this.table.get(tombstoneOf(sender));
    return tombstone !== undefined && Date.parse(event.time ?? '') <= timeOfId(tombstone);
  }

  /** Whether the output that the partition has just received is one that this actor sent to itself before its purge. */
  isEcho(agent: string, key: string, { source }: CloudEvent): boolean {
    const { meta, number } = this.partition;
    const output = this.#latest === '' ? Infinity : (meta.received[number] ?? Infinity);
    if (output > this.#outputs || source !== sourceOf(agent, key)) return false;
    return output <= Number(this.table.get(tombstoneOf({ agent, key }))?.split(' ')[1]);
  }

  *#unfinished(): Generator<Purge> {
    for (const [id, text] of this.table.ordered()) {
      if (id >= UNCOMPACTED) return;
      yield JSON.parse(text);
    }
  }

  /** A crash repeats the sweep for as long as the record is there, so only with that are the mail's places free again. */
  #finish({ id, agent, key, mail }: Purge): void {
    const { reserved } = this.partition.mailboxes;
    this.table.delete(id);
    if (mail && reserved.get(actorId(agent, key)) === mail.tail) reserved.delete(actorId(agent, key));
  }

  #sweepSoon(id: string): void {
    if (this.#oldest === undefined) this.partition.inBackground(this.#sweepAll());
    this.#oldest ??= id;
  }

  *#sweepAll(): Generator<void> {
    for (;;) {
      const purges: Purge[] = [];
      for (const purge of this.#unfinished()) if (purges.push(purge) === PURGES_AT_ONCE) break;
      this.#oldest = purges[0]?.id;
      if (purges.length === 0) return;
      yield* sweep(this.partition, purges);
      for (const purge of purges) this.#finish(purge);
      const first = this.uncompacted?.first ?? purges[0]!.id;
      this.table.put(UNCOMPACTED, JSON.stringify({ first, last: purges.at(-1)!.id } satisfies Uncompacted));
    }
  }
}
