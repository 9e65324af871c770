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
  /** The mail for one actor that cannot take it, and for all such actors of the shard. */
  actorMailBytes: number;
  shardMailBytes: number;
  /** With this much runnable mail in mailboxes, the shard stops taking input, even input for other actors. */
  putOffMailBytes: number;
  /** The dead letters, and the audit records, of each partition. The oldest go to make room. */
  deadLetterBytes: number;
  auditBytes: number;
}

/** Without `durable`, all state is in the heap, so mail, dead letters and audit records need tight limits too. */
export function memoryBudget(heapMb: number, durable: boolean): MemoryBudget {
  const heap = heapMb * MIB;
  return {
    groupBytes: Math.min(heap / 32, 8 * MIB),
    unfoldedBytes: heap / 16,
    activeBytes: heap / 32,
    turnBytes: heap / 8,
    outboxBytes: heap / 16,
    actorMailBytes: durable ? 1024 * MIB : 64 * MIB,
    shardMailBytes: durable ? Infinity : 256 * MIB,
    putOffMailBytes: durable ? Infinity : 32 * MIB,
    deadLetterBytes: durable ? Infinity : 8 * MIB,
    auditBytes: durable ? Infinity : 16 * MIB,
  };
}
