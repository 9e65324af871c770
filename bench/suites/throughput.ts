import { BASELINE, CONTENDERS } from '../contenders/index.js';
import { figures, measureThroughput, spreadIn, type Throughput } from '../flood.js';
import type { Options } from '../options.js';
import { PAIR_BY_PAIR_NOTE, pairByPair, ratioTarget, spreadCells } from '../output/ratios.js';
import { atLeast, fine, type Section, times, whole } from '../output/section.js';
import { ACTOR_COUNT, eventAt } from '../workload.js';

/** The callboard row that each peer is compared with, and the least that its lead should be. */
const PEER_TARGETS = [
  { name: 'body-key', against: 'moleculer', ratio: 5 },
  { name: 'body-key', against: 'langgraph', ratio: 250 },
];

export interface Contest {
  actors: number;
  eventBytes: number;
  contenders: Throughput[];
}

export async function measureContest(options: Options, what = 'throughput', contenders = CONTENDERS): Promise<Contest> {
  const sample = Array.from({ length: 1000 }, (_, index) => JSON.stringify(eventAt(options.events + index)));
  return {
    actors: ACTOR_COUNT,
    eventBytes: Math.round(sample.join('').length / sample.length),
    contenders: await measureThroughput(what, contenders, options),
  };
}

export function contestSection(
  { contenders, actors, eventBytes }: Contest,
  title = 'Throughput',
  baseline = BASELINE,
): Section {
  const rates = new Map(contenders.map(({ name, rounds }) => [name, figures(rounds, 'eventsPerSecond')]));
  const ratioOf = (name: string, against: string) => pairByPair(rates.get(name), rates.get(against));
  const targets = [...contenders.flatMap(({ name, target }) => (target ? { name, ...target } : [])), ...PEER_TARGETS];
  const ratioHeadings = ['to baseline', 'lowest to highest'];
  return {
    title,
    headings: ['', 'events/s', 'slowest to fastest', ...ratioHeadings, 'CPU µs/event', 'server CPU', 'events/round'],
    rows: contenders.map(({ name, events, rounds }) => {
      const serverCpu = spreadIn(rounds, 'serverCpuMicrosecondsPerEvent').median;
      return [
        name,
        ...spreadCells(spreadIn(rounds, 'eventsPerSecond'), whole),
        ...spreadCells(ratioOf(name, baseline), times),
        fine(spreadIn(rounds, 'cpuMicrosecondsPerEvent').median),
        serverCpu > 0 ? fine(serverCpu) : '-',
        whole(events),
      ];
    }),
    notes: [
      `${whole(actors)} actors, events of ${eventBytes} bytes as JSON, medians of ${contenders[0]?.rounds.length} rounds.`,
      PAIR_BY_PAIR_NOTE,
      "No event was lost, and all that run the machine ended in the model's state.",
    ],
    targets: targets.flatMap(({ name, against, ratio }) =>
      ratioTarget(atLeast, ratio, `${name} to ${against}`, ratioOf(name, against)),
    ),
  };
}
