// What must hold of who is told, and when.
import assert from 'node:assert/strict';
import type { Building } from './controller.js';
import { EVERY_DOOR, type Facts, type Incident, isOf } from './facts.js';
import { CRITICAL, DOORS, HIGH, MEDIUM, MINUTE } from './inputs.js';

const TOOL = 'alert_security_team';

/** By level: who has been told after how many minutes, if nobody answers. */
const TOLD_BY: Record<number, Record<string, number>> = {
  [MEDIUM]: { 'security-team': 0, 'duty-manager': 30 },
  [HIGH]: { 'security-team': 0, 'duty-manager': 20 },
  [CRITICAL]: { 'security-team': 0, 'duty-manager': 5, 'head-of-security': 15 },
};

const firstAlert = (facts: Facts, incident: Incident, to: string) =>
  facts.callsAbout(TOOL, incident).find(({ input }: any) => input.to === to);

const answersTo = (facts: Facts, incident: Incident) => [
  ...facts.answers('acknowledged', incident, 'may'),
  ...facts.answers('resolved', incident, 'may'),
  ...facts.decisions.filter(isOf(incident)),
];

export const alertInvariants = {
  'while nobody answers, people are told no later than any of the reports asks'(facts: Facts) {
    for (const report of facts.reports.filter(({ repeat }) => !repeat)) {
      for (const [to, minutes] of Object.entries(TOLD_BY[report.level]!)) {
        if (facts.now < facts.upAgain(report.at) + minutes * MINUTE || firstAlert(facts, report, to)) continue;
        // An answer does not count for a graver report that comes after it.
        const first = facts.reports.find((one) => isOf(report)(one) && one.level >= report.level)!;
        const isAnswered = minutes > 0 && answersTo(facts, report).some(({ at }) => at >= first.at);
        assert(isAnswered, `${to} has not been told of ${report.id} after ${minutes} minutes`);
      }
    }
  },
  'nobody is told sooner than the first report from medium up allows'(facts: Facts) {
    for (const first of facts.reports.filter((report, _, all) => all.find(isOf(report)) === report)) {
      for (const to of ['duty-manager', 'head-of-security']) {
        const alert = firstAlert(facts, first, to);
        if (!alert) continue;
        const waits = facts.reports.filter(isOf(first)).map(({ level }) => TOLD_BY[level]![to] ?? Infinity);
        assert(alert.time >= first.at + Math.min(...waits) * MINUTE, `${to} was told of ${first.id} too soon`);
      }
    }
  },
};

/** What has reached people once the trouble has ended. */
export function alertsInTheEnd({ alerts }: Building) {
  const hasArrived = (fields: object, words = '') =>
    alerts.some(
      (one) => Object.entries(fields).every(([name, value]) => one[name] === value) && one.message.includes(words),
    );
  return {
    'every incident from medium up reaches a person'(facts: Facts) {
      for (const { id, zone } of facts.reports.filter(({ repeat }) => !repeat))
        assert(hasArrived({ incident_id: id, zone_id: zone }), `nobody heard of ${id}`);
    },
    'an alert is sent until it has arrived'(facts: Facts) {
      for (const { input } of Object.keys(DOORS).flatMap((zone) => facts.callsFor(`${TOOL} ${zone}`)))
        assert(hasArrived(input as object), `this never arrived: ${JSON.stringify(input)}`);
    },
    'people hear of a door that does not take its release'(facts: Facts) {
      for (const { zone, door } of EVERY_DOOR) {
        const hasFailed = facts
          .callsFor(door)
          .some(
            ({ tool, outcome, time }) =>
              tool === 'door_release' &&
              ['failed', 'timed out'].includes(outcome) &&
              facts.fire(zone, facts.upAgain(time + (outcome === 'failed' ? 0 : 30_000))).on,
          );
        assert(!hasFailed || hasArrived({ zone_id: zone }, door), `nobody heard that ${door} may be locked`);
      }
    },
    'people hear of a fire alarm or an all-clear that is ignored'(facts: Facts) {
      const isIgnored = facts.panels.at(-1)!.panels.every(({ ignored }) => ignored);
      assert(!isIgnored || hasArrived({ incident_id: 'fire' }, 'is dated before'), 'nobody heard of it');
    },
  };
}
