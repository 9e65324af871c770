// Times whole processes, beside one that does nothing.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { pairByPair, spreadCells } from './output/ratios.js';
import { type Section, timesTheCost, whole } from './output/section.js';
import { nowMs } from './pace.js';
import { type Spread, spreadOf } from './statistics.js';
import { takeTurns } from './turns.js';

export const EMPTY_PROCESS = {
  name: 'empty Node process',
  program: fileURLToPath(new URL('./startup/empty.js', import.meta.url)),
};

export interface WallTimes {
  name: string;
  /** One for each round. */
  ms: number[];
}

/** Rejects unless Node prints something and exits with 0. The times are from its start. */
export async function runNode(args: string[], options: { cwd: string; env?: NodeJS.ProcessEnv }) {
  const startMs = nowMs();
  const child = spawn(process.execPath, args, options);
  let firstOutputMs: number | undefined;
  let output = '';
  let log = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    firstOutputMs ??= nowMs() - startMs;
    output += text;
  });
  child.stderr.on('data', (text) => {
    log += text;
  });
  const [code] = await once(child, 'close');
  if (code !== 0 || firstOutputMs === undefined) throw new Error(`node ${args.join(' ')} failed:\n${log}`);
  return { output, firstOutputMs, exitMs: nowMs() - startMs };
}

/** `time` resolves to the milliseconds of one run. */
export async function timeInTurns(
  what: string,
  cases: { name: string; time(): Promise<number> }[],
  rounds: number,
): Promise<WallTimes[]> {
  // The first run fills the caches of the file system and of tsx.
  for (const { time } of cases) await time();
  const entrants = cases.map((one) => ({ ...one, ms: [] as number[] }));
  await takeTurns(what, entrants, rounds, async ({ time, ms }) => ms.push(await time()));
  return entrants.map(({ name, ms }) => ({ name, ms }));
}

export function toEmpty(all: WallTimes[], { ms }: WallTimes): Spread | undefined {
  return pairByPair(ms, all.find(({ name }) => name === EMPTY_PROCESS.name)?.ms);
}

export function wallTimeTable(all: WallTimes[]): Pick<Section, 'headings' | 'rows'> {
  return {
    headings: ['', 'ms', 'fastest to slowest', 'to empty', 'lowest to highest'],
    rows: all.map((one) => [
      one.name,
      ...spreadCells(spreadOf(one.ms), whole),
      ...spreadCells(toEmpty(all, one), timesTheCost),
    ]),
  };
}
