import { type Spread, spreadOf } from '../statistics.js';
import { type atLeast, range, type Target } from './section.js';

/** Each round gives one ratio, from the two figures of that round. Undefined unless both sides were measured. */
export function pairByPair(ours: number[] = [], theirs: number[] = []): Spread | undefined {
  const ratios = ours.slice(0, theirs.length).map((value, round) => value / theirs[round]!);
  return ratios.length > 0 ? spreadOf(ratios) : undefined;
}

/** A target for the median, which carries the spread. None if there is no ratio. */
export function ratioTarget(judge: typeof atLeast, limit: number, what: string, ratio: Spread | undefined): Target[] {
  return ratio ? [{ ...judge(limit, what, ratio.median), spread: ratio }] : [];
}

/** A table's two cells for a figure of several rounds: its median, and its lowest to highest. */
export function spreadCells(spread: Spread | undefined, format: (value: number) => string): [string, string] {
  return spread ? [format(spread.median), range(spread, format)] : ['-', '-'];
}

export const PAIR_BY_PAIR_NOTE = "A ratio is the median of the rounds' own ratios.";
