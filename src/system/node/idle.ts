import type { Moment } from '../../shard/messages.js';
import type { Backend } from './backend.js';

/** What a partition says once it has dealt with the work that it had, and its outputs are with their receivers. */
export interface Quiet {
  /** The highest hop count of any output or call on the partition's node since the barrier's `since`. */
  deepest: number;
  /** A total that grows whenever a hop count restarts, as when a postponed event is taken. */
  resumed: number;
  /** A total that grows with each event from outside and each timer. */
  arrivals: number;
  at: Moment;
}

/** Postponed events are followed for at most this many rounds with new traffic, which could supply them for ever. */
const MAX_BUSY_ROUNDS = 32;

/**
 * Resolves when the events accepted so far, and all that follows from them, are handled. Each round waits for the work
 * that exists when it starts, so after round n whatever still follows from those events has at least n hops. When a
 * round sees nothing with that many, the rest is newer traffic, which is not waited for.
 */
export async function untilIdle({ program, input }: Backend, waitsForBackoff = true): Promise<void> {
  const { broker, admission, partitions } = program;
  await broker?.catchUp();
  await admission.untilAdmitted();
  await input.flush?.();
  const untilQuiet = (partition: number, since: Moment | undefined) =>
    input.run(partition, { op: 'barrier', waitsForBackoff, since }) as Promise<Quiet>;
  const runRound = (before?: Quiet[]): Promise<Quiet[]> =>
    Promise.all(partitions.map((partition, index) => untilQuiet(partition, before?.[index]?.at)));
  let last = await runRound();
  let busyRounds = 0;
  for (let hops = 1; ; hops++) {
    const round = await runRound(last);
    const grew = (total: 'arrivals' | 'resumed'): boolean =>
      round.some((one, index) => one[total] !== last[index]![total]);
    if (grew('arrivals')) busyRounds++;
    // Resumed work, such as a postponed event, may have fewer hops than this round, so the count starts over.
    if (grew('resumed') && busyRounds <= MAX_BUSY_ROUNDS) hops = 0;
    else if (round.every(({ deepest }) => deepest < hops)) break;
    last = round;
  }
  await program.subscriptions.untilCalled();
  if (program.durables.inUse) await program.durables.untilHandled();
}
