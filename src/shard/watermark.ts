import type { Partition } from '../partition/partition.js';
import { type BatchReader, WATERMARK } from './batch.js';

/** How far a shard has read a cluster's input stream. Outside a cluster the shard is always caught up. */
export class Watermark {
  /** The watermark's time. No later timer may fire, because the stream may still hold an event from before it. */
  horizon = Infinity;
  /** The shard has posted `timerDue`, and no `WATERMARK` entry has come since. */
  asked = false;
  #offset = 0;

  constructor(private readonly partitions: readonly Partition[]) {}

  /** To be called before a partition becomes active, because the host rereads the stream from that one's cursor. */
  rewind(): void {
    this.moveCursors();
    this.horizon = 0;
    this.#offset = 0;
  }

  pass({ kind, offset, arrivedAt }: BatchReader): void {
    if (kind === WATERMARK) this.asked = false;
    if (arrivedAt > this.horizon) this.horizon = arrivedAt;
    if (offset < this.#offset) this.moveCursors();
    this.#offset = offset;
  }

  /** Moves each cursor up to the last offset. Reading began before every cursor and has no gaps, so none misses any. */
  moveCursors(): void {
    for (const partition of this.partitions) partition.cursor = Math.max(partition.cursor, this.#offset);
  }
}
