import { Queue } from '../../base/queue.js';

/** Untouched pages cost nothing, and a lane that keeps up uses only the first few. */
const RING_BYTES = 32 * 2 ** 20;

/**
 * A ring buffer for batches, in memory shared with the shard. A separate buffer for each batch would be copied on the
 * way, and would hasten a full garbage collection in both threads. Pieces are given back in the order they were taken.
 */
export class Ring {
  #memory: SharedArrayBuffer | undefined;
  readonly #pieces = new Queue<Buffer>();
  #end = 0;

  /** `undefined` if there is no room. */
  take(size: number): Buffer | undefined {
    const start = this.#pieces.at(0)?.byteOffset;
    let at = start === undefined ? 0 : this.#end;
    const wrapped = start !== undefined && at <= start;
    // Wrapping around as soon as there is ample room at the start keeps the number of touched pages small.
    if (!wrapped && start !== undefined && (at + size > RING_BYTES || start > 2 * (at - start + size))) at = 0;
    if (at + size > (start !== undefined && at <= start ? start : RING_BYTES)) return undefined;
    this.#memory ??= new SharedArrayBuffer(RING_BYTES);
    const piece = Buffer.from(this.#memory, at, size);
    this.#pieces.push(piece);
    // V8 copies into shared memory a word at a time only where that is aligned.
    this.#end = at + Math.ceil(size / 8) * 8;
    return piece;
  }

  /** Does nothing for bytes that are not the ring's. */
  giveBack(bytes: Uint8Array): void {
    if (this.#pieces.at(0) === bytes) this.#pieces.shift();
  }
}
