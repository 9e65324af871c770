// What must always hold of when a lockdown begins and ends.
import assert from 'node:assert/strict';
import { type Facts, type Incident, isOf, wentWell } from './facts.js';
import { CRITICAL, HIGH, levelOf, MINUTE } from './inputs.js';
import { demandsOf } from './signals.js';

const TOOL = 'lockdown_affected_zones';
const HOUR = 60 * MINUTE;
/** A call's timeout and the longest backoff. */
const RETRY_MS = MINUTE;

/** When the incident was first reported as this grave, or graver. */
const reportedAt = (facts: Facts, incident: Incident, level: number) =>
  facts.reports.find((report) => isOf(incident)(report) && report.level >= level)!.at;

const hasHeld = (facts: Facts, incident: Incident, since: number) =>
  facts.lockdowns.some((one) => isOf(incident)(one) && one.liftedAt >= since);

const isResolved = (facts: Facts, incident: Incident, since: number) =>
  facts.answers('resolved', incident, 'may').some(({ at }) => at >= since);

/** Trouble excuses a lockdown only while its own call is being repeated, or once the hour for that has run out. */
function isHeldUp(facts: Facts, incident: Incident, level: number, since: number): boolean {
  const last = facts.callsAbout(TOOL, incident).at(-1);
  if (last && !wentWell(last) && facts.now - Math.max(last.time, facts.restartedAt()) <= RETRY_MS) return true;
  return facts.events('security.incident.result').some(({ at, data }) => {
    const isIts = data.incident_id === incident.id && data.location === incident.zone;
    const isLate = at - reportedAt(facts, incident, HIGH) >= HOUR - RETRY_MS;
    const expiredWhileDown = level === CRITICAL && data.outcome === 'expired' && at === facts.restartedAt(at);
    const hasRunOut = expiredWhileDown || (isLate && ['failed', 'outcome_unknown', 'expired'].includes(data.outcome));
    return isIts && levelOf(data.severity) === level && at >= since && hasRunOut;
  });
}

/** A fire puts a lockdown off until it is cleared, and no longer. */
const isSeenTo = (facts: Facts, incident: Incident, since: number) =>
  hasHeld(facts, incident, since) ||
  facts.fire(incident.zone).on !== false ||
  isResolved(facts, incident, reportedAt(facts, incident, HIGH)) ||
  isHeldUp(facts, incident, HIGH, since);

export const lockdownInvariants = {
  'whatever more there is, evidence that locks a zone down does so'(facts: Facts) {
    const high = facts.reports.filter(({ level }) => level === HIGH);
    for (const report of high.filter((report) => high.find(isOf(report)) === report && !report.repeat))
      assert(isSeenTo(facts, report, report.at), `${report.id} has not locked ${report.zone} down`);
    for (const { signal, answers } of demandsOf(facts).filter(({ locks }) => locks))
      assert(
        answers.some((report) => report.level === HIGH && isSeenTo(facts, report, signal.from)),
        `its signals have not locked ${signal.zone} down`,
      );
  },
  'an approval leads to a lockdown'(facts: Facts) {
    for (const approval of facts.decisions.filter(({ approved }) => approved))
      assert(
        hasHeld(facts, approval, approval.at) ||
          // After a fire the approval is asked for again.
          facts.mayBurn(approval.zone, approval.at) ||
          isResolved(facts, approval, approval.at) ||
          isHeldUp(facts, approval, CRITICAL, approval.at) ||
          // A high report that comes meanwhile takes over.
          isHeldUp(facts, approval, HIGH, approval.at),
        `the approval of ${approval.id} has not locked ${approval.zone} down`,
      );
  },
  'a zone is locked down only for a high report, or with approval'(facts: Facts) {
    for (const lockdown of facts.lockdowns) {
      const causes = [
        ...facts.reports.filter(({ level }) => level === HIGH),
        ...facts.decisions.filter(({ approved }) => approved),
      ];
      assert(causes.some(isOf(lockdown)), `nothing allows ${lockdown.id} to lock ${lockdown.zone} down`);
    }
  },
  'a lockdown lasts until its incident is resolved or an hour has passed'(facts: Facts) {
    for (const lockdown of facts.lockdowns) {
      const { id, at, place, liftedAt } = lockdown;
      if (liftedAt < Infinity) {
        const isAsked = facts
          .answers('resolved', lockdown, 'may')
          .some((one) => one.at <= liftedAt && liftedAt <= facts.upAgain(one.at));
        assert(isAsked || liftedAt - at >= HOUR, `the lockdown of ${id} was lifted after ${liftedAt - at} ms`);
        continue;
      }
      const resolved = facts.answers('resolved', lockdown, 'must');
      assert(!resolved.some((one) => one.place > place && !one.repeat), `${id} is resolved, and its lockdown holds`);
      // An approval during a lockdown starts its hour again.
      const granted = facts.callsAbout(TOOL, lockdown).findLast(({ outcome }) => outcome === 'succeeded');
      assert(facts.now < facts.upAgain(granted?.actedAt ?? at) + HOUR, `the lockdown of ${id} has outlasted its hour`);
    }
  },
};
