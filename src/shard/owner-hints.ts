// A message whose key is only in its body goes to every shard. The first to decode it writes its partition here, and
// shards without that partition then skip it. A shard that finds no hint decodes the message, so races are harmless.

/** More than all the lanes can hold, so a slot is never used again while a shard may still look at it. */
const SLOTS = 2 ** 22;

/** Any other value is a partition's number plus one. */
export const UNKNOWN = 0;

export function createOwnerHints(): Uint8Array {
  return new Uint8Array(new SharedArrayBuffer(SLOTS));
}

export function nextSlot(hints: Uint8Array, previous: number): number {
  const slot = (previous + 1) & (SLOTS - 1);
  hints[slot] = UNKNOWN;
  return slot;
}
