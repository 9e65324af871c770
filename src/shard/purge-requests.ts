import type { Partition } from '../partition/partition.js';

/** Reads that wait for the purges which a partition has begun. */
export type PurgeRead =
  /** Answered with the partition's `Uncompacted`, if any, when they are finished. */
  | { op: 'awaitPurges' }
  /** Answered with an id that none of them is beyond, when no commit since the last fold has any of their data. */
  | { op: 'foldPurges' };

/** When the read may be answered, and with what. */
export function waitOf(partition: Partition, { op }: PurgeRead): { mayRun(): boolean; work(): unknown } {
  const { purges, outbox, records, meta } = partition;
  const upTo = `${partition.idOf(meta.stamp)}+`;
  if (op === 'awaitPurges') return { mayRun: () => purges.sweptUpTo(upTo), work: () => purges.uncompacted };
  // What an actor sent before it was purged stays in the outbox until its receivers have it.
  let outputs: number | undefined;
  // A broadcast has a row for each actor that it has reached.
  const broadcastsEnded = partition.broadcasts.untilNow(true);
  return {
    mayRun() {
      if (purges.sweptUpTo(upTo)) outputs ??= outbox.last;
      return outputs !== undefined && outbox.settled >= outputs && broadcastsEnded();
    },
    work() {
      records.foldNext();
      return upTo;
    },
  };
}
