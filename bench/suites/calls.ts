// All contenders stay up and take turns, so that a drift in the machine's speed moves both sides of a ratio.
import { startNatsServer } from '../../test/support/nats-server.js';
import type { Contender, Measure, Prepared } from '../calls/contender.js';
import { CALL_CONTENDERS } from '../calls/contenders.js';
import type { LoadedTimes } from '../calls/rounds.js';
import { type Defer, scratchFolder, withCleanUp } from '../clean-up.js';
import type { Options } from '../options.js';
import { whole } from '../output/section.js';
import { loopbackOnly } from '../peers/namespace.js';
import type { CallsMethods } from '../processes/calls.js';
import { type Child, type ChildOptions, startChild } from '../processes/child.js';

const FULL_MS = { warmUp: 1500, trial: 1000, rate: 3000, quiet: 1000, loaded: 2000 };
const QUICK_MS = { warmUp: 700, trial: 0, rate: 1000, quiet: 300, loaded: 500 };

/** Each list has one entry for each round, or none if that is not measured. */
export interface CallsResult extends Pick<Contender, 'name' | 'unit'>, Pick<Prepared, 'versions'> {
  inFlight: number;
  perSecond: number[];
  quietMs: number[];
  loaded: LoadedTimes[];
}

export interface Calls {
  quick: boolean;
  /** Whether the peers had a network with only loopback. Left out if none ran. */
  peersIsolated?: boolean;
  skipped: { name: string; reason: string }[];
  contenders: CallsResult[];
}

interface Entrant extends Pick<Contender, 'measures'> {
  host: Child<CallsMethods>;
  result: CallsResult;
}

export function measureCalls({ only, rounds, quick = false, nodeFlags }: Options): Promise<Calls> {
  const durations = quick ? QUICK_MS : FULL_MS;
  return withCleanUp(async (defer) => {
    const calls: Calls = { quick, skipped: [], contenders: [] };
    const entrants: Entrant[] = [];
    for (const contender of CALL_CONTENDERS.filter(({ name }) => only?.includes(name) ?? true)) {
      const { name, unit, measures, isPeer } = contender;
      const prepared = await prepareOrSkip(contender, calls.skipped);
      if (!prepared) continue;
      console.error(`Warming up ${name}`);
      const wrapper = isPeer ? loopbackOnly() : undefined;
      if (isPeer) calls.peersIsolated = wrapper !== undefined;
      const host = await startContender(contender, prepared, { nodeFlags, wrapper }, defer);
      const inFlight = await warmUp(host, contender, durations);
      const result = { name, unit, versions: prepared.versions, inFlight, perSecond: [], quietMs: [], loaded: [] };
      entrants.push({ host, measures, result });
    }
    for (let round = 1; round <= rounds; round++) {
      console.error(`Measuring calls, round ${round} of ${rounds}`);
      // Every other round runs backwards, so that none always follows the same one.
      await runRound(round % 2 === 1 ? entrants : entrants.toReversed(), durations);
    }
    console.error('Checking the end states');
    for (const { host } of entrants) await host.call('check');
    return { ...calls, contenders: entrants.map(({ result }) => result) };
  });
}

async function prepareOrSkip({ name, prepare }: Contender, skipped: Calls['skipped']): Promise<Prepared | undefined> {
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
async function warmUp(host: Entrant['host'], { inFlight }: Contender, durations: typeof FULL_MS): Promise<number> {
  const usual = inFlight[1]!;
  await host.call('rate', usual, durations.warmUp);
  if (durations.trial === 0) return usual;
  const rates: number[] = [];
  for (const count of inFlight) rates.push(await host.call('rate', count, durations.trial));
  console.error(inFlight.map((count, at) => `  ${whole(rates[at]!)}/s with ${whole(count)}`).join(','));
  return inFlight[rates.indexOf(Math.max(...rates))]!;
}

async function runRound(entrants: Entrant[], { rate, quiet, loaded }: typeof FULL_MS): Promise<void> {
  const takingPartIn = (measure: Measure) => entrants.filter(({ measures }) => measures.includes(measure));
  for (const { host, result } of takingPartIn('quiet')) result.quietMs.push(await host.call('quiet', quiet));
  for (const { host, result } of takingPartIn('rate'))
    result.perSecond.push(await host.call('rate', result.inFlight, rate));
  for (const { host, result } of takingPartIn('loaded')) result.loaded.push(await host.call('loaded', loaded));
}
