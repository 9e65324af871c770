// Those that are compared stay up and take turns, so that a drift in the machine's speed moves both sides of a ratio.
import { setTimeout as sleep } from 'node:timers/promises';
import { cpuMicrosecondsOfDescendants } from './cpu-time.js';
import { nowMs } from './pace.js';

const REST_MS = 60;
/** One tick of the system's accounting, which processes that only keep their connections alive can use. */
const RESTING_CPU_MICROSECONDS = 10_000;
const MAX_WAIT_MS = 3000;

/**
 * For an entrant's Node. Some seconds after a process goes idle, V8 would otherwise shrink its heaps, which takes a
 * quarter of a second of CPU in another's turn.
 */
export const RESTING_NODE_FLAGS = ['--no-memory-reducer'];

/** One turn of an entrant. `round` counts from 0. */
export type Turn<Entrant> = (entrant: Entrant, round: number) => Promise<unknown>;

/** Gives each entrant one turn in each round. Every other round runs backwards, so that none always follows the same one. */
export async function takeTurns<Entrant>(
  what: string,
  entrants: Entrant[],
  rounds: number,
  turn: Turn<Entrant>,
): Promise<void> {
  if (entrants.length === 0) return;
  for (let round = 0; round < rounds; round++) {
    console.error(`Measuring ${what}, round ${round + 1} of ${rounds}`);
    for (const entrant of round % 2 === 0 ? entrants : entrants.toReversed()) {
      await untilAllRest();
      await turn(entrant, round);
    }
  }
}

/** What a turn leaves behind, such as garbage or a log to rewrite, must not be charged to the next entrant. */
async function untilAllRest(): Promise<void> {
  const endMs = nowMs() + MAX_WAIT_MS;
  do {
    const before = cpuMicrosecondsOfDescendants();
    await sleep(REST_MS);
    if (cpuMicrosecondsOfDescendants() - before <= RESTING_CPU_MICROSECONDS) return;
  } while (nowMs() < endMs);
  console.error(`  The others were still working after ${MAX_WAIT_MS} ms, which may slow the next turn.`);
}
