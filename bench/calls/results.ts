// What the tables of the calls, features and interfaces suites read from their results.
import { pairByPair } from '../output/ratios.js';
import type { Spread } from '../statistics.js';
import type { Results } from './measure.js';

/** Undefined unless both ran. */
export function ratioOf(
  { contenders }: Results,
  figure: 'perSecond' | 'quietMs',
  name: string,
  against: string | undefined,
): Spread | undefined {
  const [ours, theirs] = [name, against].map((wanted) => contenders.find((one) => one.name === wanted)?.[figure]);
  return pairByPair(ours, theirs);
}

export function skippedRows({ skipped }: Results, headings: string[]): string[][] {
  return skipped.map(({ name }) => [name, 'SKIPPED', ...headings.slice(2).map(() => '-')]);
}

/** Whether the run was quick, which peers ran, and which did not. */
export function notesOnRun({ contenders, skipped, quick, peersIsolated }: Results): string[] {
  const network = peersIsolated ? 'a network with only loopback' : "this machine's network, as `unshare` did not work";
  return [
    ...(quick ? ['A quick run: the rounds are short, and the best number in flight was not looked for.'] : []),
    ...contenders.flatMap(({ name, versions }) => (versions ? `${name}: ${versions}, in ${network}.` : [])),
    ...skipped.map(({ name, reason }) => `${name} was skipped, with its targets: ${reason}`),
  ];
}
