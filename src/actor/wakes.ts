import type { Table } from '../store/table.js';

interface Wake {
  actorId: string;
  at: number;
  index: number;
}

/**
 * When each actor must next be looked at, whether or not it is in memory. A wake may be earlier than needed, never later:
 * a timer that every event pushes back then costs nothing here.
 */
export class Wakes {
  readonly #heap: Wake[] = [];
  readonly #byActor = new Map<string, Wake>();

  constructor(private readonly table: Table) {
    for (const [actorId, at] of table.all()) this.#place(actorId, Number(at));
  }

  get earliestAt(): number {
    return this.#heap[0]?.at ?? Infinity;
  }

  get earliestActorId(): string {
    return this.#heap[0]!.actorId;
  }

  of(actorId: string): number {
    return this.#byActor.get(actorId)?.at ?? Infinity;
  }

  set(actorId: string, at: number): void {
    if (at === Infinity) {
      this.suspend(actorId);
      this.table.delete(actorId);
    } else {
      this.#place(actorId, at);
      this.table.put(actorId, String(at));
    }
  }

  /** Forgets a wake until the partition is next opened. */
  suspend(actorId: string): void {
    const wake = this.#byActor.get(actorId);
    if (!wake) return;
    this.#byActor.delete(actorId);
    const last = this.#heap.pop()!;
    if (last === wake) return;
    last.index = wake.index;
    this.#settle(last);
  }

  #place(actorId: string, at: number): void {
    let wake = this.#byActor.get(actorId);
    if (!wake) {
      wake = { actorId, at, index: this.#heap.length };
      this.#byActor.set(actorId, wake);
      this.#heap.push(wake);
    }
    wake.at = at;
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
