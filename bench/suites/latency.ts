import { BASELINE, CONTENDERS } from '../contenders/index.js';
import { withWarmContenders } from '../flood.js';
import type { Options } from '../options.js';
import { PAIR_BY_PAIR_NOTE, pairByPair, ratioTarget, spreadCells } from '../output/ratios.js';
import { atMost, fine, type Section, timesTheCost, whole } from '../output/section.js';
import { PACED_EVENTS_PER_SECOND } from '../pace.js';
import { quantile, spreadOf } from '../statistics.js';
import { takeTurns } from '../turns.js';

const ROUND_EVENTS = 2 * PACED_EVENTS_PER_SECOND;

/** Those that, like the baseline, read from NATS and keep nothing. */
const HELD_TO_BASELINE = ['partitioned', 'body-key'];
const MAX_P99_RATIO = 1.5;

export interface Latency {
  eventsPerSecond: number;
  /** Each list has one entry for each round. */
  contenders: { name: string; p50Ms: number[]; p99Ms: number[]; samples: number[] }[];
}

export function measureLatency(options: Options): Promise<Latency> {
  const paced = CONTENDERS.filter(({ paced }) => paced);
  return withWarmContenders(paced, options, async (warm) => {
    const entrants = warm.map(({ contender, rig }) => ({ name: contender.name, rig, rounds: [] as number[][] }));
    // A flood takes other paths than a trickle, so it leaves these cold.
    for (const { rig } of entrants) await rig.trickle(ROUND_EVENTS);
    await takeTurns('latency', entrants, options.rounds, async ({ rig, rounds }) =>
      rounds.push(await rig.trickle(ROUND_EVENTS)),
    );
    return {
      eventsPerSecond: PACED_EVENTS_PER_SECOND,
      contenders: entrants.map(({ name, rounds }) => ({
        name,
        p50Ms: rounds.map((latencies) => quantile(latencies, 0.5)),
        p99Ms: rounds.map((latencies) => quantile(latencies, 0.99)),
        samples: rounds.map(({ length }) => length),
      })),
    };
  });
}

export function latencySection({ contenders, eventsPerSecond }: Latency): Section {
  const baseline = contenders.find(({ name }) => name === BASELINE);
  const ran = contenders.map((one) => ({ ...one, ratio: pairByPair(one.p99Ms, baseline?.p99Ms) }));
  return {
    title: `Latency at ${whole(eventsPerSecond)} events/s`,
    headings: ['', 'p50 ms', 'p99 ms', 'p99, best to worst', 'p99 to baseline', 'lowest to highest'],
    rows: ran.map(({ name, p50Ms, p99Ms, ratio }) => [
      name,
      fine(spreadOf(p50Ms).median),
      ...spreadCells(spreadOf(p99Ms), fine),
      ...spreadCells(ratio, timesTheCost),
    ]),
    notes: ["From the intended send time, so it includes the sender's 1 ms tick.", PAIR_BY_PAIR_NOTE],
    targets: ran
      .filter(({ name }) => HELD_TO_BASELINE.includes(name))
      .flatMap(({ name, ratio }) => ratioTarget(atMost, MAX_P99_RATIO, `p99 of ${name} to ${BASELINE}`, ratio)),
  };
}
