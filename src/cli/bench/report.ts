import { counted, figure, section, shortened, table } from '../format.js';
import { NO_OUTPUT } from '../rehearsal.js';
import type { LeftOut } from './generated-load.js';
import type { Latency, Percentiles } from './latency.js';
import type { Measurements } from './measure.js';
import type { StoreKind } from './scratch.js';
import type { Throughput } from './throughput.js';

export type Source =
  | { kind: 'generated'; seed: number; actors: number; types: { agent: string; type: string }[]; leftOut: LeftOut[] }
  | { kind: 'recording'; passes: number; badLines: number; unrouted: number; keyless: number };

/** What `bench --json` prints. */
export interface BenchResult extends Measurements {
  store: StoreKind;
  workers: number;
  source: Source;
  machines: { agent: string; path: 'compiled' | 'reference'; reason: string | undefined }[];
}

const STORES: Record<StoreKind, string> = {
  embedded: 'The embedded store',
  memory: 'In memory',
  jetstream: 'JetStream',
  core: 'Core NATS',
};

const rows = (cells: string[][]): string[] => table(cells, '  ');

function sourceText(source: Source): string {
  if (source.kind === 'recording')
    return `a recording${source.passes > 1 ? `, in ${figure(source.passes)} passes` : ''}`;
  const { types, actors, seed } = source;
  return `generated events of ${counted(types.length, 'type')}, ${counted(actors, 'actor')} an agent, seed ${seed}`;
}

const throughputLines = ({ events, deliveries, seconds, eventsPerSecond, cpuMicrosPerEvent }: Throughput): string[] => [
  `  ${figure(eventsPerSecond)} events/s, ${cpuMicrosPerEvent.toFixed(1)} µs of CPU an event`,
  `  ${counted(events, 'event')} made ${counted(deliveries, 'turn')} in ${seconds.toFixed(2)} s`,
];

function latencySection({ rate, events, samples, ms, sendDelayMs }: Latency): string[] {
  const cells = (percentiles: Percentiles): string[] => Object.values(percentiles).map((value) => value.toFixed(2));
  return section(
    `Latency in ms at ${figure(rate)} events/s, ${figure(samples)} of ${counted(events, 'event')} timed`,
    rows([
      ['', 'p50', 'p90', 'p99', 'p99.9', 'max'],
      ['due to committed', ...cells(ms)],
      ['due to sent', ...cells(sendDelayMs)],
    ]),
  );
}

export const leftOutLines = (leftOut: readonly LeftOut[]): string[] =>
  rows(leftOut.map(({ agent, type = '(every type)', reason }) => [agent, type, shortened(reason, 240)]));

export function reportOf(result: BenchResult): string[] {
  const { store, workers, source, throughput, latency, hottest, machines, deadLetters, failures, stats } = result;
  return [
    `${STORES[store]}, ${counted(workers, 'worker')}; ${sourceText(source)}.`,
    ...section('Throughput', throughput ? throughputLines(throughput) : []),
    ...(latency ? latencySection(latency) : []),
    ...section(
      'Hottest actors, by the events sent to them',
      rows(
        hottest.map(({ agent, key, events, share }) => [
          agent,
          shortened(key, 60),
          figure(events),
          `${(share * 100).toFixed(1)}%`,
        ]),
      ),
    ),
    ...section('Machines', rows(machines.map(({ agent, path, reason = '' }) => [agent, path, reason]))),
    '',
    `Dead letters: ${figure(stats.deadLettered)}`,
    ...rows(deadLetters.map(({ agent = '-', code, count, reason }) => [agent, code, figure(count), shortened(reason)])),
    ...section(
      'Failed actors',
      rows(failures.map(({ agent, count, reason }) => [agent, figure(count), shortened(reason)])),
    ),
    ...section('No events were generated for', source.kind === 'generated' ? leftOutLines(source.leftOut) : []),
  ];
}

/** What makes the figures mean less than they seem to. */
export function remarksOn({ source, throughput, latency, deadLetters, failures, stats }: BenchResult): string[] {
  const { processed, ignored, deadLettered, duplicates, dropped, inMailboxes } = stats;
  const overloaded = throughput && latency && latency.rate > throughput.eventsPerSecond;
  return [
    source.kind === 'recording' && source.unrouted > 0 && `${counted(source.unrouted, 'event')} went to no agent.`,
    source.kind === 'recording' && source.badLines > 0 && `Passed over ${counted(source.badLines, 'bad line')}.`,
    source.kind === 'recording' && source.keyless > 0 && `Passed over ${counted(source.keyless, 'event')} with no key.`,
    ignored > processed / 2 &&
      `${figure(ignored)} of ${counted(processed, 'turn')} took no transition, which is cheap.`,
    deadLettered > processed / 10 &&
      'Many events became dead letters, so these figures are not those of working agents.',
    deadLetters.some(({ code }) => code === 'ACTOR_FINISHED') &&
      `Actors finished, and refused later events. ${source.kind === 'recording' ? 'Give a recording that is long enough not to be looped' : 'Raise --actors'}.`,
    failures.length > 0 && `Actors failed, so these figures are not those of working agents. ${NO_OUTPUT}`,
    duplicates > 0 && `Dropped as duplicates: ${figure(duplicates)}.`,
    dropped > 0 && `Dropped by full mailboxes: ${figure(dropped)}.`,
    inMailboxes > 0 && `Left in mailboxes, behind a call, an ask, a backoff or a failure: ${figure(inMailboxes)}.`,
    overloaded && 'The rate is above the throughput, so the latency is that of a growing queue.',
  ].filter((remark) => typeof remark === 'string');
}
