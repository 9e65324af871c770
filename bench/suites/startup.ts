import { fileURLToPath } from 'node:url';
import { scratchFolder, withCleanUp } from '../clean-up.js';
import type { Options } from '../options.js';
import { PAIR_BY_PAIR_NOTE, ratioTarget } from '../output/ratios.js';
import { atMost, type Section } from '../output/section.js';
import { EMPTY_PROCESS, runNode, timeInTurns, toEmpty, type WallTimes, wallTimeTable } from '../wall-time.js';

/** A start is short, so this suite has more rounds than the others. */
const STARTS_PER_ROUND = 2;

const file = (name: string) => fileURLToPath(new URL(`../startup/${name}`, import.meta.url));

interface Case {
  name: string;
  program?: string;
  system?: { agents: string; durable?: boolean };
  /** The most that it should take, as a multiple of the empty process's time. */
  limit?: number;
}

const CASES: Case[] = [
  EMPTY_PROCESS,
  { name: 'importing only xstate and zod', program: file('libraries.js') },
  { name: 'JavaScript agent, embedded store', system: { agents: file('door.js') }, limit: 4 },
  { name: 'JavaScript agent, not durable', system: { agents: file('door.js'), durable: false }, limit: 4 },
  { name: 'TypeScript agent, embedded store', system: { agents: file('typed-door.ts') }, limit: 7 },
];

export function measureStartup({ rounds }: Options): Promise<WallTimes[]> {
  const cases = CASES.map((one) => ({ name: one.name, time: () => timeStart(one) }));
  return timeInTurns('start-up', cases, rounds * STARTS_PER_ROUND);
}

function timeStart({ program = file('first-event.js'), system }: Case): Promise<number> {
  return withCleanUp(async (defer) => {
    // The default store is in the working directory, so each start makes a new one.
    const cwd = await scratchFolder(defer);
    return (await runNode([program, JSON.stringify({ workers: 2, ...system })], { cwd })).firstOutputMs;
  });
}

export function startupSection(starts: WallTimes[]): Section {
  return {
    title: 'Start-up',
    ...wallTimeTable(starts),
    notes: ['From the start of the process until its first event is handled and committed.', PAIR_BY_PAIR_NOTE],
    targets: starts.flatMap((start) => {
      const limit = CASES.find(({ name }) => name === start.name)?.limit;
      return limit ? ratioTarget(atMost, limit, `start-up to empty: ${start.name}`, toEmpty(starts, start)) : [];
    }),
  };
}
