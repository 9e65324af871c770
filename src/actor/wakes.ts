import { sortable } from '../store/lines.js';
import type { Records } from '../store/records.js';
import type { Table } from '../store/table.js';
import { markOf, markText } from './mark.js';

interface Wake {
  actorId: string;
  at: number;
  /** The wake's key in the table of deadlines. */
  key: string;
  index: number;
}

/** How many of a partition's next wakes are read into memory at a time. */
const WINDOW = 512;
/** Sorts after every key. */
const END = '~';

const keyOf = (actorId: string, at: number): string =>
  sortable(Math.max(Math.floor(at), 0)) + markText(markOf(actorId, '', ''));

/**
 * When each actor must next be looked at, whether or not it is in memory. A wake may be earlier than needed, but never
 * later. So a timer that every event pushes back needs no write here until its old deadline comes.
 *
 * Each wake is stored twice, by its actor and by its deadline. Only the next ones are in memory, as a binary heap.
 */
export class Wakes {
  readonly #byActor: Table;
  readonly #byDeadline: Table;
  #heap: Wake[] = [];
  readonly #inHeap = new Map<string, Wake>();
  /** The heap has every wake up to this key, except those that are suspended. */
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
    const before = this.#inHeap.get(actorId)?.at ?? this.of(actorId);
    this.suspend(actorId);
    if (before < Infinity) this.#byDeadline.delete(keyOf(actorId, before));
    if (at === Infinity) {
      if (before < Infinity) this.#byActor.delete(actorId);
      return;
    }
    const key = keyOf(actorId, at);
    this.#byActor.put(actorId, String(at));
    this.#byDeadline.put(key, `${at} ${actorId}`);
    if (key <= this.#loadedTo) this.#add(actorId, at, key);
    if (this.#heap.length > 2 * WINDOW) this.#shrink();
  }

  /** Takes a wake out of the heap but not the store. It returns when the partition is next opened, or earlier. */
  suspend(actorId: string): void {
    const wake = this.#inHeap.get(actorId);
    if (!wake) return;
    this.#inHeap.delete(actorId);
    const last = this.#heap.pop()!;
    if (last === wake) return;
    last.index = wake.index;
    this.#settle(last);
  }

  /** Adds every wake to the table of deadlines, which format 1 did not have. Yields after each. */
  *index(): Generator<void> {
    for (const [actorId, at] of this.#byActor.walk()) yield this.set(actorId, Number(at));
  }

  #earliest(): Wake | undefined {
    if (this.#heap.length > 0 || this.#loadedTo === END) return this.#heap[0];
    const after = this.#loadedTo;
    this.#loadedTo = END;
    for (const [key, text] of this.#byDeadline.ordered(after)) {
      const space = text.indexOf(' ');
      this.#add(text.slice(space + 1), Number(text.slice(0, space)), key);
      if (this.#heap.length < WINDOW) continue;
      this.#loadedTo = key;
      break;
    }
    return this.#heap[0];
  }

  #shrink(): void {
    const kept = this.#heap.sort((a, b) => (a.key < b.key ? -1 : 1)).slice(0, WINDOW);
    this.#heap = [];
    this.#inHeap.clear();
    for (const { actorId, at, key } of kept) this.#add(actorId, at, key);
    this.#loadedTo = kept.at(-1)!.key;
  }

  #add(actorId: string, at: number, key: string): void {
    const wake = { actorId, at, key, index: this.#heap.length };
    this.#inHeap.set(actorId, wake);
    this.#heap.push(wake);
    this.#settle(wake);
  }

  #settle(wake: Wake): void {
    const heap = this.#heap;
    let { index } = wake;
    const pull = (from: number): void => {
      heap[index] = heap[from]!;
      heap[index]!.index = index;
      index = from;
    };
    while (index > 0 && heap[(index - 1) >> 1]!.at > wake.at) pull((index - 1) >> 1);
    for (let child = index * 2 + 1; child < heap.length; child = index * 2 + 1) {
      if (child + 1 < heap.length && heap[child + 1]!.at < heap[child]!.at) child++;
      if (heap[child]!.at >= wake.at) break;
      pull(child);
    }
    heap[index] = wake;
    wake.index = index;
  }
}
