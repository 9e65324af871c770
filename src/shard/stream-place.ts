import type { Partition } from '../partition/partition.js';
import { type BatchReader, PLACE } from '../router/batch.js';

/** How far a shard has got in a durable input stream. Without one, it is always caught up. */
export class StreamPlace {
  /** No timer later than this may fire, because the stream may still hold an event that came before it. */
  horizon = Infinity;
  /** The host has been told that a timer waits for the horizon, and has not said since how far it has read. */
  asked = false;
  #position = 0;

  constructor(private readonly partitions: readonly Partition[]) {}

  /** To be called before a partition joins the others. The host has gone back in the stream for it. */
  rewind(): void {
    this.moveCursors();
    this.horizon = 0;
    this.#position = 0;
  }

  pass({ kind, position, arrivedAt }: BatchReader): void {
    if (kind === PLACE) this.asked = false;
    if (arrivedAt > this.horizon) this.horizon = arrivedAt;
    if (position < this.#position) this.moveCursors();
    this.#position = position;
  }

  /** The stream is read without gaps from before every cursor, so each partition has had all that was for it. */
  moveCursors(): void {
    for (const partition of this.partitions) partition.cursor = Math.max(partition.cursor, this.#position);
  }
}
