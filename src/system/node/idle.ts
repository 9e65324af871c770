import type { Moment } from '../../shard/messages.js';
import type { InputWriter } from './input.js';
import type { Program } from './program.js';

/** What a partition says once it has dealt with the work that it had, and its outputs are with their receivers. */
export interface Quiet {
  /** The most hops of any output or call on its node since the moment that it was asked about. */
  deepest: number;
  /** The total of postponed events taken. */
  resumed: number;
  /** A total that grows with each event from outside and each timer. */
  arrivals: number;
  at: Moment;
}

/** Postponed events are followed through this many rounds with new traffic, which could feed them for ever. */
const MAX_BUSY_ROUNDS = 32;

/**
 * Resolves when the events accepted so far, and all that follows from them, are handled. Each round waits for the work
 * that exists when it starts, and so gets one hop further. New traffic cannot keep it waiting: once no output is as
 * deep as the round, none can descend from the first.
 */
export async function untilIdle(program: Program, input: InputWriter, waitsForBackoff: boolean): Promise<void> {
  const { broker, admission, partitions } = program;
  await broker?.catchUp();
  await admission.untilAdmitted();
  await input.flush?.();
  const untilQuiet = (partition: number, since: Moment | undefined) =>
    input.run(partition, { op: 'barrier', waitsForBackoff, since }, {}) as Promise<Quiet>;
  const runRound = (before?: Quiet[]): Promise<Quiet[]> =>
    Promise.all(partitions.map((partition, index) => untilQuiet(partition, before?.[index]?.at)));
  let last = await runRound();
  let busyRounds = 0;
  for (let hops = 1; ; hops++) {
    const round = await runRound(last);
    const grew = (total: 'arrivals' | 'resumed'): boolean =>
      round.some((one, index) => one[total] !== last[index]![total]);
    if (grew('arrivals')) busyRounds++;
    // A postponed event starts again from its own depth.
    if (grew('resumed') && busyRounds <= MAX_BUSY_ROUNDS) hops = 0;
    else if (round.every(({ deepest }) => deepest < hops)) return program.subscriptions.untilCalled();
    last = round;
  }
}
