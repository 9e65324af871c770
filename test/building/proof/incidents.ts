// What must always hold of the response to evidence.
import assert from 'node:assert/strict';
import type { Facts } from './facts.js';
import { CRITICAL, HIGH, type Input, isSignal, levelByPoints, levelOf, MEDIUM, MINUTE } from './inputs.js';

const WINDOW_MS = 5 * MINUTE;

/** By level: who has been told after how many minutes, if nobody answers. */
const TOLD_BY: Record<number, Record<string, number>> = {
  [MEDIUM]: { 'security-team': 0, 'duty-manager': 30 },
  [HIGH]: { 'security-team': 0, 'duty-manager': 20 },
  [CRITICAL]: { 'security-team': 0, 'duty-manager': 5, 'head-of-security': 15 },
};

/** Each report from medium up, from outside or from the zone's own signals. */
export function reportsOf(facts: Facts) {
  const outside = facts.inputs.filter(({ type, repeat }) => type === 'security.incident' && !repeat);
  return [...outside, ...facts.events('security.incident')]
    .map(({ at, data }) => ({ at, id: data.incident_id, zone: data.location, level: levelOf(data.severity) }))
    .filter(({ level }) => level >= MEDIUM);
}

const updates = (facts: Facts, zone: string, kinds: RegExp) =>
  facts.inputs.filter((input) => kinds.test(input.type) && input.zone === zone);

/** The gravest level that five minutes around this signal reach. */
function levelAround(signal: Input, signals: Input[]): number {
  const ends = signals.filter(({ from }) => from >= signal.from && from < signal.from + WINDOW_MS);
  const windows = ends.map((end) => signals.filter(({ from }) => from <= end.from && from > end.from - WINDOW_MS));
  return Math.max(...windows.map(levelByPoints));
}

/** What the signals certainly call for: those since the zone's last `resolved`, unless they came over an hour apart. */
function demandsOf(facts: Facts) {
  return facts.inputs.flatMap((signal, place) => {
    const isCertain = (input: Input) =>
      isSignal(input) && input.zone === signal.zone && !input.repeat && input.from === input.until;
    if (!isCertain(signal)) return [];
    const before = facts.inputs.slice(0, place + 1);
    const since = before.slice(
      before.findLastIndex(({ type, zone }) => type.endsWith('resolved') && zone === signal.zone) + 1,
    );
    const isVeryLate = since.some((input) => isSignal(input) && input.until > signal.from + 60 * MINUTE);
    const level = levelAround(signal, isVeryLate ? [signal] : since.filter(isCertain));
    // An incident that was resolved after its first signals cannot answer later ones.
    const first = before.findIndex(
      (input, n) => isCertain(input) && levelAround(input, before.slice(0, n + 1).filter(isCertain)) >= MEDIUM,
    );
    const over = before
      .slice(Math.max(first, 0))
      .filter(({ type, zone, repeat }) => type.endsWith('resolved') && zone === signal.zone && !repeat);
    return {
      zone: signal.zone,
      at: signal.at,
      from: signal.from - WINDOW_MS,
      level,
      over: over.map(({ data }) => data.incident_id),
    };
  });
}

export function incidentInvariants() {
  let [known, demands] = [[] as Input[], [] as ReturnType<typeof demandsOf>];
  const demandsNow = (facts: Facts) => {
    if (known !== facts.inputs) [known, demands] = [facts.inputs, demandsOf(facts)];
    return demands;
  };
  const isTroubled = (facts: Facts, zone: string) =>
    reportsOf(facts).some(
      (report) =>
        report.zone === zone &&
        facts.callsFor(report.id).some(({ tool, fate }) => tool === 'lockdown_affected_zones' && fate !== 'succeed'),
    );

  return {
    'evidence that adds up to an incident raises one'(facts: Facts) {
      for (const { zone, from, level, over } of demandsNow(facts).filter(({ level }) => level >= MEDIUM)) {
        const isRaised = (report: any) =>
          report.zone === zone && !over.includes(report.id) && report.level >= level && report.at > from - 60 * MINUTE;
        assert(reportsOf(facts).some(isRaised), `${zone} has no incident of level ${level}`);
      }
    },
    'whatever more there is, evidence that locks a zone down does so'(facts: Facts) {
      const firsts = reportsOf(facts).filter(
        (report, place, all) =>
          all.findIndex(({ id, zone, level }) => id === report.id && zone === report.zone && level === report.level) ===
            place &&
          report.level === HIGH &&
          !updates(facts, report.zone, /resolved/).some(({ data }) => data.incident_id === report.id),
      );
      for (const { zone, at, from } of [
        ...demandsNow(facts).filter(({ level }) => level >= HIGH),
        ...firsts.map((one) => ({ ...one, from: one.at })),
      ]) {
        if (facts.isLockedDown(zone, from, facts.now) || facts.fire(zone).on !== false) continue;
        const isOver = updates(facts, zone, /resolved/).some((resolved) => resolved.at >= at);
        const wasDown = facts.outages.some((outage) => outage.to >= at && outage.to - outage.from >= 60 * MINUTE);
        assert(isOver || wasDown || isTroubled(facts, zone), `${zone} was not locked down`);
      }
    },
    'signals that happened far apart raise nothing together'(facts: Facts) {
      for (const { zone, data } of facts
        .events('security.incident')
        .map((event) => ({ ...event, zone: event.data.location }))) {
        const signals = facts.inputs.filter((input) => input.zone === zone && isSignal(input));
        const near = (end: Input) =>
          signals.filter(({ from, until }) => from <= end.until && until > end.from - WINDOW_MS);
        const level = Math.max(...signals.flatMap((end) => [levelByPoints(near(end)), levelOf(end.data.severity)]));
        assert(level >= levelOf(data.severity), `nothing in ${zone} adds up to ${data.severity}`);
      }
    },
    'while nobody answers, people are told no later than any of the reports asks'(facts: Facts) {
      for (const { at, id, zone, level } of reportsOf(facts)) {
        const isAnswered =
          facts.decisions > 0 ||
          updates(facts, zone, /acknowledged|resolved/).some(({ data }) => data.incident_id === id);
        const since = facts.outages.reduce((time, { from, to }) => (from === time ? to : time), at);
        for (const [to, minutes] of Object.entries(TOLD_BY[level]!)) {
          if (since + minutes * MINUTE > facts.now || (isAnswered && minutes > 0)) continue;
          const isTold = facts.callsFor(id).some(({ input }: any) => input.to === to && input.zone_id === zone);
          assert(isTold, `${to} has not been told of ${id} after ${minutes} minutes`);
        }
      }
    },
  };
}
