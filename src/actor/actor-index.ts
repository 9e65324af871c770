// The index by which actors are found and counted. The actors that have one status and one state value form a bucket.
// Three tables hold it, and change in the same commit as the actors:
//
// - `index` has an entry `BUCKET/ACTOR` for each actor, so a bucket's actors are a range, in the order of their keys.
// - `buckets` has a row `AGENT/BUCKET` for each bucket that is not empty, with its count.
// - `refiled` names an actor's bucket if its record does not tell it: it has failed, say, or is yet to be migrated.
//
// Moving an entry costs about as much as a turn. So the entry of an actor that keeps changing its state rests in the range
// `BUSY`, where a search reads the actor's record to learn its state. Its bucket's count still has it.

import { digestOf } from '../base/digest.js';
import type { Tables } from '../store/records.js';
import type { Table } from '../store/table.js';
import { type ActorRecord, decodeActor } from './actor-record.js';
import { type Bucket, bucketOf } from './bucket.js';

export type BucketRow = Omit<Bucket, 'id'> & { count: number };

/** The index's part of a partition's own record. */
export interface IndexMeta {
  /** By agent, a digest of the code by which all its actors are filed. */
  code: Record<string, string>;
  /** Actors of the agents that `code` lacks may be in a wrong bucket, or in none. See `partition/refile.ts`. */
  unfinished?: true | undefined;
  /** Some actors were last seen with a migration ahead of them. */
  unmigrated?: true | undefined;
  /** The number of rows in `refiled`. */
  refiled: number;
}

/** The store keeps long keys out of order, so an entry has only so much of an actor's id, and then its hash. */
const ENTRY_ID_LENGTH = 400;
const MAX_WHOLE_ID_LENGTH = 500;
/** The value of an entry whose key has the whole id. Any other has the id as its value. */
export const IN_KEY = '-';

/** In place of a bucket's id, for the entries of active actors that often change their state. */
export const BUSY = '~';
/** So many of a partition's actors may be there, since that is how many records a search may read in vain. */
const MAX_BUSY = 1024;
const BUSY_MOVES = 4;
export const MAX_BUSY_RECORD_BYTES = 2048;

/** The start of an id, without half a character at its end. */
export const startOfId = (id: string): string => id.slice(0, ENTRY_ID_LENGTH).replace(/[\ud800-\udbff]$/, '');

export const entryName = (id: string): string => (id.length > MAX_WHOLE_ID_LENGTH ? startOfId(id) + digestOf(id) : id);

export const bucketIn = ([, { value }, , extras]: ActorRecord): Bucket =>
  bucketOf(extras?.doneAt === undefined ? 'active' : 'done', value);

/** Writes the index. */
export class ActorIndex {
  readonly #entries: Table;
  readonly #buckets: Table;
  readonly #refiled: Table;
  readonly #actors: Table;
  /** The ids of the actors in `BUSY`. */
  readonly #busy = new Set<string>();
  /** By agent and bucket, the changes to counts that `save` has yet to write. */
  readonly #changes = new Map<string, Map<string, { by: number; bucket: Bucket | undefined }>>();

  constructor(
    records: Tables,
    readonly meta: IndexMeta,
  ) {
    this.#entries = records.table('index');
    this.#buckets = records.table('buckets');
    this.#refiled = records.table('refiled');
    this.#actors = records.table('actors');
    for (const [key, value] of this.#entries.ordered(BUSY)) this.#busy.add(value === IN_KEY ? key.slice(2) : value);
  }

  /** The id of the bucket that has a stored actor, if one has. `recorded` is the one that its record tells. */
  find(id: string, recorded: Bucket): string | undefined {
    if (this.#busy.has(id)) return recorded.id;
    const found = (this.meta.refiled > 0 && this.#refiled.get(id)) || recorded.id;
    return this.meta.unfinished && this.#entries.get(`${found}/${entryName(id)}`) === undefined ? undefined : found;
  }

  /**
   * Moves an actor between buckets. `recorded` is the one that its record tells from now on. `moves` counts those since the
   * actor was loaded, and is given only if its record is small enough for a search to read.
   */
  move(
    agent: string,
    id: string,
    from: string | undefined,
    to: Bucket | undefined,
    recorded: Bucket | undefined,
    moves?: number,
  ): void {
    if (from !== to?.id) {
      if (from !== undefined) this.#count(agent, from, undefined, -1);
      if (to !== undefined) this.#count(agent, to.id, to, 1);
    }
    const wasBusy = this.#busy.has(id);
    const mayBe = moves !== undefined && to === recorded && to?.status === 'active';
    const isBusy = mayBe && (wasBusy || (moves >= BUSY_MOVES && this.#busy.size < MAX_BUSY));
    if (wasBusy && isBusy) return;
    this.#moveEntry(id, wasBusy ? BUSY : from, isBusy ? BUSY : to?.id);
    const wanted = to?.id === recorded?.id ? undefined : to?.id;
    const stored = this.meta.refiled > 0 ? this.#refiled.get(id) : undefined;
    if (wanted === stored) return;
    this.meta.refiled += Number(wanted !== undefined) - Number(stored !== undefined);
    if (wanted === undefined) this.#refiled.delete(id);
    else this.#refiled.put(id, wanted);
  }

  /** Gives each actor in `BUSY` that has left memory an entry in its bucket again. */
  settle(isLoaded: (id: string) => boolean): void {
    for (const id of this.#busy) {
      if (!isLoaded(id)) this.#moveEntry(id, BUSY, bucketIn(decodeActor(this.#actors.get(id)!)).id);
    }
  }

  /** Brings the counts up to date, for a commit or a read. */
  save(): void {
    for (const [agent, changes] of this.#changes) {
      for (const [id, { by, bucket }] of changes) {
        if (by === 0) continue;
        const key = `${agent}/${id}`;
        const stored = this.#buckets.get(key);
        const { status, value, count }: BucketRow = stored ? JSON.parse(stored) : { ...bucket, count: 0 };
        if (count + by > 0) this.#buckets.put(key, JSON.stringify({ status, value, count: count + by }));
        else this.#buckets.delete(key);
      }
    }
    this.#changes.clear();
  }

  #moveEntry(id: string, from: string | undefined, to: string | undefined): void {
    if (from === to) return;
    const name = entryName(id);
    if (from !== undefined) this.#entries.delete(`${from}/${name}`);
    if (to !== undefined) this.#entries.put(`${to}/${name}`, name === id ? IN_KEY : id);
    if (from === BUSY) this.#busy.delete(id);
    if (to === BUSY) this.#busy.add(id);
  }

  #count(agent: string, id: string, bucket: Bucket | undefined, by: number): void {
    let changes = this.#changes.get(agent);
    if (changes === undefined) {
      changes = new Map();
      this.#changes.set(agent, changes);
    }
    const change = changes.get(id);
    if (change === undefined) changes.set(id, { by, bucket });
    else {
      change.by += by;
      change.bucket ??= bucket;
    }
  }
}
