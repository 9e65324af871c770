import type { Partition } from '../partition/partition.js';
import { type BatchReader, WATERMARK } from './batch.js';

/** How far a shard has got in a durable input stream. Without one, it is always caught up. */
export class Watermark {
  /** No timer later than this may fire, because the stream may still hold an event that came before it. */
  horizon = Infinity;
  /** The host has been told that a timer waits for the horizon, and has not said since how far it has read. */
  asked = false;
  #offset = 0;

  constructor(private readonly partitions: readonly Partition[]) {}

  /** To be called before a partition joins the others. The host has gone back in the stream for it. */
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

  /** The stream is read without gaps from before every cursor, so each partition has had all that was for it. */
  moveCursors(): void {
    for (const partition of this.partitions) partition.cursor = Math.max(partition.cursor, this.#offset);
  }
}
