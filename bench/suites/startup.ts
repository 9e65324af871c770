import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { scratchFolder, withCleanUp } from '../clean-up.js';
import type { Options } from '../options.js';
import { atMost, range, type Section, timesTheCost, whole } from '../output/section.js';
import { nowMs } from '../pace.js';
import { type Spread, spreadOf } from '../statistics.js';

const STARTS_PER_ROUND = 2;

const file = (name: string) => fileURLToPath(new URL(`../startup/${name}`, import.meta.url));

const CASES = [
  { name: 'empty Node process', program: 'empty.js' },
  { name: 'importing only xstate and zod', program: 'libraries.js' },
  { name: 'JavaScript agent, embedded store', system: { agents: file('door.js') } },
  { name: 'JavaScript agent, not durable', system: { agents: file('door.js'), durable: false } },
  { name: 'TypeScript agent, embedded store', system: { agents: file('typed-door.ts') } },
];

export type Startup = { name: string; isCallboard: boolean; ms: Spread }[];

export async function measureStartup({ rounds }: Options): Promise<Startup> {
  console.error('Measuring start-up');
  const times = CASES.map((): number[] => []);
  for (let start = 0; start <= rounds * STARTS_PER_ROUND; start++) {
    for (const [index, one] of CASES.entries()) times[index]!.push(await timeStart(one));
  }
  // The first start fills the caches of the file system and of tsx.
  return CASES.map(({ name, system }, at) => ({ name, isCallboard: !!system, ms: spreadOf(times[at]!.slice(1)) }));
}

function timeStart({ name, program = 'first-event.js', system }: (typeof CASES)[number]): Promise<number> {
  return withCleanUp(async (defer) => {
    // The default store is in the working directory, so each start makes a new one.
    const cwd = await scratchFolder(defer);
    const args = [file(program), JSON.stringify({ workers: 2, ...system })];
    const startMs = nowMs();
    const child = spawn(process.execPath, args, { cwd });
    let doneMs: number | undefined;
    let log = '';
    child.stdout.once('data', () => {
      doneMs = nowMs();
    });
    child.stderr.on('data', (text) => {
      log += text;
    });
    const [code] = await once(child, 'close');
    if (code !== 0 || doneMs === undefined) throw new Error(`${name}: it did not start:\n${log}`);
    return doneMs - startMs;
  });
}

export function startupSection(starts: Startup): Section {
  const toEmpty = ({ median }: Spread) => median / starts[0]!.ms.median;
  return {
    title: 'Start-up',
    headings: ['', 'ms', 'fastest to slowest', 'to empty'],
    rows: starts.map(({ name, ms }) => [name, whole(ms.median), range(ms), timesTheCost(toEmpty(ms))]),
    notes: ['From the start of the process until its first event is handled and committed.'],
    targets: starts
      .filter(({ isCallboard }) => isCallboard)
      .map(({ name, ms }) => atMost(4, `start-up to empty: ${name}`, toEmpty(ms))),
  };
}
