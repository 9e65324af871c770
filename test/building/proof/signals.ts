// What must always hold of how signals add up.
import assert from 'node:assert/strict';
import type { Facts } from './facts.js';
import { HIGH, type Input, isSignal, levelByPoints, levelOf, MEDIUM, MINUTE } from './inputs.js';

const WINDOW_MS = 5 * MINUTE;
const LATEST_MS = 60 * MINUTE;
const INCIDENT_MS = 55 * MINUTE;

const isCertain = ({ repeat, from, until }: Input) => !repeat && from === until;
/** Only a camera's alarm states a severity. */
const statedLevel = ({ data }: Input) => levelOf(data.severity);
const signalsIn = (facts: Facts, zone: string) => facts.inputs.filter((one) => one.zone === zone && isSignal(one));

/** The gravest level that five minutes around this signal reach. */
function levelAround(signal: Input, signals: Input[]): number {
  const ends = signals.filter(({ from }) => from >= signal.from && from < signal.from + WINDOW_MS);
  const windows = ends.map((end) => signals.filter(({ from }) => from <= end.from && from > end.from - WINDOW_MS));
  return Math.max(...windows.map(levelByPoints));
}

/** What a signal certainly calls for, and the reports that can be its answer. */
function demandOf(facts: Facts, signal: Input) {
  const before = signalsIn(facts, signal.zone).filter(({ place }) => place <= signal.place);
  const raised = facts.reports.filter(({ fromSignals, zone }) => fromSignals && zone === signal.zone);
  const endings = raised.flatMap((report) =>
    facts
      .updates('resolved', report)
      .filter(({ place }) => place < signal.place)
      .map((resolved) => ({ resolved, first: raised.find(({ id }) => id === report.id)! })),
  );
  // `resolved` takes away the signals of its incident's own time, which began with one of those that had come by then.
  const mayBeResolved = (one: Input) =>
    endings.some(
      ({ resolved, first }) =>
        one.place < resolved.place &&
        one.from < first.at + INCIDENT_MS &&
        before.some(({ place, from }) => place < first.place && one.from > from - WINDOW_MS),
    );
  // A signal that comes over an hour late counts alone, and so may those that it left behind.
  const isVeryLate = before.some(({ until }) => until > signal.from + LATEST_MS);
  const counted = isVeryLate ? [signal] : before.filter((one) => isCertain(one) && !mayBeResolved(one));
  const byPoints = levelAround(signal, counted);
  const over = endings.filter(({ resolved, first }) => !resolved.repeat && resolved.place > first.place);
  return {
    signal,
    level: Math.max(byPoints, statedLevel(signal)),
    locks: byPoints >= HIGH || statedLevel(signal) === HIGH,
    answers: raised.filter(({ id, at }) => at > signal.from - LATEST_MS && !over.some(({ first }) => first.id === id)),
  };
}

const known = new WeakMap<Facts['reports'], ReturnType<typeof demandOf>[]>();

/** They are worked out again only when there is news, since invariants are checked at every timer. */
export function demandsOf(facts: Facts) {
  if (!known.has(facts.reports)) {
    const signals = facts.inputs.filter((one) => isSignal(one) && isCertain(one));
    known.set(
      facts.reports,
      signals.map((signal) => demandOf(facts, signal)),
    );
  }
  return known.get(facts.reports)!;
}

export const signalInvariants = {
  'evidence that adds up to an incident raises one'(facts: Facts) {
    for (const { signal, level, answers } of demandsOf(facts).filter(({ level }) => level >= MEDIUM))
      assert(
        answers.some((report) => report.level >= level),
        `${signal.zone} has no incident of level ${level}`,
      );
  },
  'signals that happened far apart raise nothing together'(facts: Facts) {
    for (const { zone, level } of facts.reports.filter(({ fromSignals, at }) => fromSignals && at === facts.now)) {
      const signals = signalsIn(facts, zone);
      const near = (end: Input) =>
        signals.filter(({ from, until }) => from <= end.until && until > end.from - WINDOW_MS);
      assert(
        signals.some((end) => levelByPoints(near(end)) >= level || statedLevel(end) === level),
        `nothing in ${zone} adds up to level ${level}`,
      );
    }
  },
};
