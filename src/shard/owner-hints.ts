// Every shard gets a message whose key is only in its body. The first to decode it writes here whose it is, and the
// others then skip it undecoded. A shard that finds nothing decodes for itself, so no race changes the outcome.

/** More than all the lanes can hold, so a slot is never used again while a shard may still look at it. */
const SLOTS = 2 ** 22;

export const UNKNOWN = 0;
/** It concerns several partitions. Any other value is one more than its partition. */
export const SEVERAL = 255;

export function createOwnerHints(): Uint8Array {
  return new Uint8Array(new SharedArrayBuffer(SLOTS));
}

export function nextSlot(hints: Uint8Array, previous: number): number {
  const slot = (previous + 1) & (SLOTS - 1);
  hints[slot] = UNKNOWN;
  return slot;
}
