import { measureContenders, type Results, SHORT_MS } from '../calls/measure.js';
import { notesOnRun, ratioOf, skippedRows } from '../calls/results.js';
import { FAMILY_CONTENDERS } from '../contenders/family.js';
import { FEATURE_CONTENDERS } from '../features/contenders.js';
import type { Options } from '../options.js';
import { PAIR_BY_PAIR_NOTE, ratioTarget, spreadCells } from '../output/ratios.js';
import { atLeast, fine, type Section, times, timesTheCost, whole } from '../output/section.js';
import { type Spread, spreadOf } from '../statistics.js';
import { ACTOR_COUNT } from '../workload.js';
import { type Contest, contestSection, measureContest } from './throughput.js';

export interface Features extends Results {
  family: Contest;
}

export async function measureFeatures(options: Options): Promise<Features> {
  const results = await measureContenders('features', FEATURE_CONTENDERS, SHORT_MS, options);
  return { ...results, family: await measureContest(options, 'children', FAMILY_CONTENDERS) };
}

export function featuresSections(features: Features): Section[] {
  const family = contestSection(features.family, 'A parent with ten children', 'children-baseline');
  return [rateSection(features), quietSection(features), family];
}

const contenderNamed = (name: string) => FEATURE_CONTENDERS.find((one) => one.name === name);

function rateSection(results: Results): Section {
  const headings = ['', 'a second', 'slowest to fastest', 'in flight', 'compared', 'ratio', 'lowest to highest'];
  const ran = results.contenders.map((result) => ({ ...result, ...comparison(results, result.name) }));
  const rows = ran.map(({ name, unit, perSecond, inFlight, compared, ratio }) => {
    const [median, slowestToFastest] = spreadCells(spreadOf(perSecond), whole);
    return [name, `${median} ${unit}`, slowestToFastest, whole(inFlight), compared, ...spreadCells(ratio, times)];
  });
  return {
    title: 'Features',
    headings,
    rows: [...rows, ...skippedRows(results, headings)],
    notes: [
      `callboard has ${whole(ACTOR_COUNT)} actors. ${PAIR_BY_PAIR_NOTE}`,
      'Every answer and end state was right, and each emitted or told event arrived once.',
      ...notesOnRun(results),
    ],
    targets: ran.flatMap(({ name, compared, target, ratio }) =>
      target ? ratioTarget(atLeast, target, `rate of ${name} ${compared}`, ratio) : [],
    ),
  };
}

/** A peer's ratio is callboard's lead, since a small fraction that is rounded down would understate the peer. */
function comparison(results: Results, name: string): { compared: string; ratio?: Spread; target?: number } {
  const { against, target, isPeer } = contenderNamed(name) ?? {};
  if (!against) return { compared: '-' };
  if (isPeer) return { compared: `${against} to this`, ratio: ratioOf(results, 'perSecond', against, name) };
  return { compared: `to ${against}`, ratio: ratioOf(results, 'perSecond', name, against), target };
}

function quietSection(results: Results): Section {
  return {
    title: "One ask's time",
    headings: ['', 'median ms', 'best to worst round', 'to ask-embedded', 'lowest to highest'],
    rows: results.contenders
      .filter(({ quietMs }) => quietMs.length > 0)
      .map(({ name, quietMs }) => [
        name,
        ...spreadCells(spreadOf(quietMs), fine),
        ...spreadCells(ratioOf(results, 'quietMs', name, contenderNamed(name)?.against), timesTheCost),
      ]),
    notes: ['With one ask at a time.'],
    targets: [],
  };
}
