import { CallboardError } from '../base/errors.js';

/** `problem` must complete the sentence "these actors are ...". */
export function incompatible(problem: string): CallboardError {
  return new CallboardError('INCOMPATIBLE_STATE', problem);
}

/** Matches stored items to those of the new code. Tests are tried in order, and only a one-to-one match counts. */
export function pair<Old, New>(olds: Old[], news: New[], tests: ((old: Old, next: New) => boolean)[]): Map<Old, New> {
  const pairs = new Map<Old, New>();
  for (const test of tests) {
    for (const old of olds) {
      if (pairs.has(old)) continue;
      const taken = [...pairs.values()];
      const fitting = news.filter((next) => !taken.includes(next) && test(old, next));
      const rivals = fitting.length === 1 ? olds.filter((other) => !pairs.has(other) && test(other, fitting[0]!)) : [];
      if (rivals.length === 1) pairs.set(old, fitting[0]!);
    }
  }
  return pairs;
}
