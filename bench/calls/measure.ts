// Runs the contenders of the calls, features and interfaces suites, each in a process of its own.
import { startNatsServer } from '../../test/support/nats-server.js';
import { type Defer, scratchFolder, withCleanUp } from '../clean-up.js';
import type { Options } from '../options.js';
import { whole } from '../output/section.js';
import { loopbackOnly } from '../peers/namespace.js';
import type { CallsMethods } from '../processes/calls.js';
import { type Child, type ChildOptions, startChild } from '../processes/child.js';
import { RESTING_NODE_FLAGS, takeTurns } from '../turns.js';
import type { Contender, Measure, Prepared } from './contender.js';
import type { LoadedTimes } from './rounds.js';

/** In milliseconds. With a `trial` of 0, the best number in flight is not looked for. */
export type Durations = Record<'warmUp' | 'trial' | Measure, number>;

export const QUICK_MS: Durations = { warmUp: 700, trial: 0, rate: 1000, quiet: 300, loaded: 500 };
export const SHORT_MS: Durations = { ...QUICK_MS, warmUp: 1500, trial: 700 };

/** Each list has one entry for each round, or none if that is not measured. */
export interface Result extends Pick<Contender, 'name' | 'unit'>, Pick<Prepared, 'versions'> {
  inFlight: number;
  perSecond: number[];
  quietMs: number[];
  loaded: LoadedTimes[];
}

export interface Results {
  quick: boolean;
  /** Whether the peers had a network with only loopback. Left out if none ran. */
  peersIsolated?: boolean;
  skipped: { name: string; reason: string }[];
  contenders: Result[];
}

interface Entrant extends Pick<Contender, 'measures'> {
  host: Child<CallsMethods>;
  result: Result;
}

export async function measureContenders(
  suite: string,
  contenders: Contender[],
  fullDurations: Durations,
  options: Options,
): Promise<Results> {
  const { only, quick = false } = options;
  const durations = quick ? QUICK_MS : fullDurations;
  const chosen = contenders.filter(({ name }) => only?.includes(name) ?? true);
  const results: Results = { quick, skipped: [], contenders: [] };
  for (const group of new Set(chosen.map(({ group }) => group))) {
    const members = chosen.filter((contender) => contender.group === group);
    await withCleanUp(async (defer) => {
      const entrants = await enter(members, durations, options, results, defer);
      await runRounds(group ? `${suite} (${group})` : suite, entrants, options.rounds, durations);
      console.error('Checking the end states');
      for (const { host } of entrants) await host.call('check');
      results.contenders.push(...entrants.map(({ result }) => result));
    });
  }
  return results;
}

/** Starts and warms up those that can be had, and notes the others in `results`. */
async function enter(contenders: Contender[], durations: Durations, options: Options, results: Results, defer: Defer) {
  const nodeFlags = [...RESTING_NODE_FLAGS, ...(options.nodeFlags ?? [])];
  const entrants: Entrant[] = [];
  for (const contender of contenders) {
    const { name, unit, measures, isPeer } = contender;
    const prepared = await prepareOrSkip(contender, results.skipped);
    if (!prepared) continue;
    console.error(`Warming up ${name}`);
    const wrapper = isPeer ? loopbackOnly() : undefined;
    if (isPeer) results.peersIsolated = wrapper !== undefined;
    const host = await startContender(contender, prepared, { nodeFlags, wrapper, node: prepared.node }, defer);
    const inFlight = await warmUp(host, contender, durations);
    const result = { name, unit, versions: prepared.versions, inFlight, perSecond: [], quietMs: [], loaded: [] };
    entrants.push({ host, measures, result });
  }
  return entrants;
}

async function prepareOrSkip({ name, prepare }: Contender, skipped: Results['skipped']): Promise<Prepared | undefined> {
  try {
    return (await prepare?.()) ?? {};
  } catch (error) {
    const reason = (error as Error).message.split('\n')[0]!;
    console.error(`Skipping ${name}: ${reason}`);
    skipped.push({ name, reason });
    return undefined;
  }
}

async function startContender(contender: Contender, { program }: Prepared, options: ChildOptions, defer: Defer) {
  const { name, needsJetStream } = contender;
  const server = needsJetStream ? await startNatsServer({ jetstream: true }) : undefined;
  if (server) defer(() => server.stop());
  const dataDir = await scratchFolder(defer);
  const host = startChild<CallsMethods>(name, new URL('../processes/calls.ts', import.meta.url), options);
  defer(() => host.end());
  await host.call('start', name, { dataDir, natsUrl: server?.url, program });
  return host;
}

/** Resolves to the number in flight at which the contender was fastest. */
async function warmUp(host: Entrant['host'], { inFlight }: Contender, durations: Durations): Promise<number> {
  const usual = inFlight[1] ?? inFlight[0]!;
  await host.call('rate', usual, durations.warmUp);
  if (durations.trial === 0 || inFlight.length === 1) return usual;
  const rates: number[] = [];
  for (const count of inFlight) rates.push(await host.call('rate', count, durations.trial));
  console.error(inFlight.map((count, at) => `  ${whole(rates[at]!)}/s with ${whole(count)}`).join(','));
  return inFlight[rates.indexOf(Math.max(...rates))]!;
}

async function runRounds(suite: string, entrants: Entrant[], rounds: number, { rate, quiet, loaded }: Durations) {
  const takingPartIn = (measure: Measure) => entrants.filter(({ measures }) => measures.includes(measure));
  await takeTurns(`the rates of ${suite}`, takingPartIn('rate'), rounds, async ({ host, result }) => {
    // Actors leave memory while the others have their turns, and this brings them back. An order's actor is new.
    if (result.unit !== 'orders') await host.call('rate', result.inFlight, 0);
    result.perSecond.push(await host.call('rate', result.inFlight, rate));
  });
  await takeTurns(`${suite} when quiet`, takingPartIn('quiet'), rounds, async ({ host, result }) =>
    result.quietMs.push(await host.call('quiet', quiet)),
  );
  await takeTurns(`${suite} under load`, takingPartIn('loaded'), rounds, async ({ host, result }) =>
    result.loaded.push(await host.call('loaded', loaded)),
  );
}
