import { sortable } from '../store/lines.js';
import type { Records } from '../store/records.js';
import type { Table } from '../store/table.js';
import { markOf, markText } from './mark.js';

interface Wake {
  actorId: string;
  at: number;
}

/** How many of a partition's next wakes are read into memory at a time. */
const WINDOW = 128;
/** Sorts after every key. */
const END = '~';

const keyOf = (actorId: string, at: number): string =>
  sortable(Math.max(Math.floor(at), 0)) + markText(markOf(actorId, '', ''));

/**
 * When each actor must next be looked at, whether or not it is in memory. A wake may be earlier than needed, but never
 * later. So a timer that every event pushes back needs no write here until its old deadline comes.
 *
 * Each wake is stored twice, by its actor and by its deadline. Only the next ones are in memory, in a sorted list.
 */
export class Wakes {
  readonly #byActor: Table;
  readonly #byDeadline: Table;
  /** The next wakes, the earliest last. It has every wake up to the key `#loadedTo`, except those that are suspended. */
  #next: Wake[] = [];
  #loadedTo = '';

  constructor(records: Pick<Records, 'table'>) {
    this.#byActor = records.table('wakes');
    this.#byDeadline = records.table('deadlines');
  }

  get earliestAt(): number {
    return this.#earliest()?.at ?? Infinity;
  }

  get earliestActorId(): string {
    return this.#earliest()!.actorId;
  }

  of(actorId: string): number {
    return Number(this.#byActor.get(actorId) ?? Infinity);
  }

  set(actorId: string, at: number): void {
    const before = this.of(actorId);
    if (before < Infinity) {
      const key = keyOf(actorId, before);
      if (key <= this.#loadedTo) this.suspend(actorId);
      this.#byDeadline.delete(key);
      if (at === Infinity) this.#byActor.delete(actorId);
    }
    if (at === Infinity) return;
    const key = keyOf(actorId, at);
    this.#byActor.put(actorId, String(at));
    this.#byDeadline.put(key, `${at} ${actorId}`);
    if (key > this.#loadedTo) return;
    this.#next.splice(this.#next.findLastIndex((wake) => wake.at > at) + 1, 0, { actorId, at });
    if (this.#next.length <= 2 * WINDOW) return;
    const middle = this.#next[WINDOW]!;
    this.#loadedTo = keyOf(middle.actorId, middle.at);
    this.#next = this.#next.filter((wake) => keyOf(wake.actorId, wake.at) <= this.#loadedTo);
  }

  /** Takes a wake out of memory but not the store. It returns when the partition is next opened, or earlier. */
  suspend(actorId: string): void {
    const index = this.#next.findLastIndex((wake) => wake.actorId === actorId);
    if (index >= 0) this.#next.splice(index, 1);
  }

  /** Adds every wake to the table of deadlines, which format 1 did not have. Yields after each. */
  *index(): Generator<void> {
    for (const [actorId, at] of this.#byActor.walk()) yield this.set(actorId, Number(at));
  }

  #earliest(): Wake | undefined {
    if (this.#next.length > 0 || this.#loadedTo === END) return this.#next.at(-1);
    const after = this.#loadedTo;
    this.#loadedTo = END;
    for (const [key, text] of this.#byDeadline.ordered(after)) {
      const space = text.indexOf(' ');
      if (this.#next.push({ actorId: text.slice(space + 1), at: Number(text.slice(0, space)) }) < WINDOW) continue;
      this.#loadedTo = key;
      break;
    }
    return this.#next.sort((a, b) => b.at - a.at).at(-1);
  }
}
