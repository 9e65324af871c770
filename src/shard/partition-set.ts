import type { Environment } from '../actor/environment.js';
import { autostart, dueToStart } from '../partition/autostart.js';
import { Loops } from '../partition/loops.js';
import { Partition } from '../partition/partition.js';
import { Records } from '../store/records.js';
import type { OpenFolded, StoredLog } from '../store/store.js';
import { Watermark } from './watermark.js';

/** The partitions of one shard. In a cluster they come and go while it runs. */
export class PartitionSet {
  /** The partitions that take input. */
  readonly active: Partition[] = [];
  readonly byNumber: (Partition | undefined)[];
  readonly watermark = new Watermark(this.active);
  /** Open partitions that take no input until the shard reaches their `fromBatch`, earliest first. */
  #waiting: { partition: Partition; fromBatch: number }[] = [];
  /** Active partitions that must first deliver kept events or broadcasts, or start actors. The shard takes no input and fires no timer meanwhile. */
  #delivering: { partition: Partition; steps: Iterator<void> }[] = [];
  readonly #closing = new Set<number>();
  readonly #files = new WeakMap<Partition, { close(): void }>();
  readonly #loops = new Loops();

  constructor(
    private readonly env: Environment,
    count: number,
    private readonly openFolded: OpenFolded,
  ) {
    this.byNumber = Array.from({ length: count }, () => undefined);
  }

  open(number: number, log: StoredLog, fromBatch: number): Partition {
    const folded = this.openFolded(log.file, log.checked);
    const partition = new Partition(new Records(number, log, folded, this.env.group), this.env, this.#loops);
    this.#files.set(partition, folded);
    partition.cursor = log.cursor ?? 0;
    if (fromBatch === 0) this.#activate(partition);
    else this.#waiting = [...this.#waiting, { partition, fromBatch }].sort((a, b) => a.fromBatch - b.fromBatch);
    return partition;
  }

  /** The partition, even if it takes no input yet. */
  find(number: number): Partition | undefined {
    return this.byNumber[number] ?? this.#waiting.find(({ partition }) => partition.number === number)?.partition;
  }

  /** Activates the partitions that wait for this batch, before an entry of it is taken. Returns whether any did. */
  reach(batch: number): boolean {
    let any = false;
    while (this.#waiting.length > 0 && this.#waiting[0]!.fromBatch <= batch) {
      this.watermark.rewind();
      this.#activate(this.#waiting.shift()!.partition);
      any = true;
    }
    return any;
  }

  get delivering(): boolean {
    return this.#delivering.length > 0;
  }

  /** Deals with one kept event. To be called while `delivering`. */
  deliverKept(): void {
    if (this.#delivering[0]!.steps.next().done) this.#delivering.shift();
  }

  /** Takes no input until the partition has room for another broadcast. */
  drain(partition: Partition): void {
    this.#delivering.push({ partition, steps: partition.broadcasts.untilRoom() });
  }

  /** The partition is removed when the next group is cut. */
  close(number: number): void {
    this.#closing.add(number);
  }

  /** Removes the partitions that are closing. To be called when they are saved. */
  takeClosed(forget: (partition: Partition) => void): number[] {
    const closed = [...this.#closing];
    for (const number of closed) {
      const partition = this.find(number)!;
      if (this.byNumber[number]) this.active.splice(this.active.indexOf(partition), 1);
      this.byNumber[number] = undefined;
      this.#waiting = this.#waiting.filter((one) => one.partition !== partition);
      this.#delivering = this.#delivering.filter((one) => one.partition !== partition);
      this.#files.get(partition)!.close();
      forget(partition);
    }
    this.#closing.clear();
    return closed;
  }

  #activate(partition: Partition): void {
    this.byNumber[partition.number] = partition;
    this.active.push(partition);
    if (partition.kept.due) this.#delivering.push({ partition, steps: partition.kept.deliver() });
    if (partition.broadcasts.full) this.drain(partition);
    const due = dueToStart(partition);
    if (due.length > 0) this.#delivering.push({ partition, steps: autostart(partition, due) });
  }
}
