const MIB = 2 ** 20;

/** How a shard divides its heap. Sizes are of encoded text, which takes a few times as much once it is decoded. */
export interface MemoryBudget {
  /** The changes and outputs of one group. */
  groupBytes: number;
  /** The commits of all its partitions that wait for a fold. */
  unfoldedBytes: number;
  /** The records of the actors that it keeps decoded. */
  activeBytes: number;
  /** The outputs of one turn. */
  turnBytes: number;
  /** When its outboxes hold more than this, the shard takes turns only as fast as outputs leave. */
  outboxBytes: number;
}

export function memoryBudget(heapMb: number): MemoryBudget {
  const heap = heapMb * MIB;
  return {
    groupBytes: Math.min(heap / 32, 8 * MIB),
    unfoldedBytes: heap / 16,
    activeBytes: heap / 32,
    turnBytes: heap / 8,
    outboxBytes: heap / 16,
  };
}
