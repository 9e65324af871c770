import type { Partition } from '../partition/partition.js';
import type { Folded } from '../partition/purge/purges.js';
import { undelivered } from '../partition/purge/undelivered.js';

/** Reads that wait for the purges which a partition has begun. */
export type PurgeRead =
  /** Answered with the partition's `Uncompacted`, if it has one, when they are finished. */
  | { op: 'awaitPurges' }
  /** Answered with a `Folded`, by a commit that leaves no commit before it in the log. */
  | { op: 'foldPurges' };

/** When the read may be answered, and with what. */
export function waitOf(partition: Partition, { op }: PurgeRead): { mayRun(): boolean; work(): unknown } {
  const { purges, outbox, records } = partition;
  const upTo = partition.orderedId();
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
      return { upTo, behind: undelivered(records, purges.uncompacted?.last ?? '0') } satisfies Folded;
    },
  };
}
