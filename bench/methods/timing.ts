import { nowMs } from '../pace.js';
import { quantile } from '../statistics.js';

const MIN_SAMPLES = 3;
const MAX_SAMPLES = 51;
const BUDGET_MS = 500;

/** One row's figure at one size. */
export type Figure = { name: string } & ({ ms: number } | { perSecond: number });
export type Figures = AsyncGenerator<Figure>;

/** The milliseconds that the work takes. Checking its result is not counted. */
export async function timed<Result>(work: () => Promise<Result>, check: (result: Result) => unknown): Promise<number> {
  const startMs = nowMs();
  const result = await work();
  const ms = nowMs() - startMs;
  await check(result);
  return ms;
}

/** The median of as many samples as fit in the budget. */
export async function medianMs(name: string, sample: () => Promise<number>, most = MAX_SAMPLES): Promise<Figure> {
  const samples: number[] = [];
  const endMs = nowMs() + BUDGET_MS;
  while (samples.length < MIN_SAMPLES || (samples.length < Math.min(most, MAX_SAMPLES) && nowMs() < endMs))
    samples.push(await sample());
  return { name, ms: quantile(samples, 0.5) };
}

/** The median rate of three rounds, each of which gives the milliseconds that it took for this many events. */
export async function medianRate(name: string, events: number, round: () => Promise<number>): Promise<Figure> {
  const rounds = [await round(), await round(), await round()];
  return { name, perSecond: (1000 * events) / quantile(rounds, 0.5) };
}
