import { type Approval, type EmittedEvent, now } from 'callboard';
import { isGraver, SEVERITIES, type Severity } from '../events/messages.js';
import * as type from '../events/names.js';
import { locksDown, playbookFor } from '../settings/playbooks.js';
import type { Case, Report, SecurityContext } from './setup.js';

export type Given = { context: SecurityContext };

export const responseOf = ({ context }: Given) => playbookFor(context.case.responding).response;
export const noting = ({ context }: Given, news: Partial<Case>) => ({ case: { ...context.case, ...news } });

const newCase = (severity: Severity) => ({
  reports: [],
  isRevised: false,
  isResolved: false,
  knownUntil: 0,
  pending: [],
  responding: severity,
  outcome: '',
  reason: '',
  approvals: 0,
  unlocked: [],
  shadowedAt: null,
  since: now(),
});

/** The incident as this report has opened it, opened it again or made it graver. */
export function raisedBy(known: Case | undefined, { dated, isClosing, ...report }: Report): Case {
  const reopened = known?.isResolved && { reports: [], isRevised: true, isResolved: false };
  return { ...(known ?? newCase(report.severity)), ...reopened, ...report, escalations: 0 };
}

/** A producer may use an id again, so a report that is dated after a resolved incident counts, however grave. */
export const isGraverNews = ({ case: known }: SecurityContext, { severity, dated, isClosing }: Report): boolean =>
  !known ||
  isGraver(severity, known.severity) ||
  (known.isResolved && !isClosing && (dated.stated ?? 0) > known.knownUntil);

/** A lesser report counts if it may lock the doors sooner, so that the order of the reports makes no difference. */
export const isLesserNews = ({ case: known }: SecurityContext, { severity }: Report): boolean =>
  locksDown(severity) && !known.isResolved && known.reports.every((report) => report.severity !== severity);

/** The severities in rising order, as a lesser lockdown may need no approval. */
export const ranked = (...severities: Severity[]): Severity[] => SEVERITIES.filter((one) => severities.includes(one));

export function noteOf({ context }: Given, more = '') {
  const { incident_id, location, severity, description } = context.case;
  return { incident_id, severity, zone_id: location, message: `${description || 'an incident'} in ${location}${more}` };
}

export function about({ context }: Given, eventType: string, more: object): EmittedEvent {
  const { incident_id, location, severity } = context.case;
  const source = `/agents/security/${encodeURIComponent(location)}`;
  return { type: eventType, source, subject: incident_id, data: { incident_id, location, severity, ...more } };
}

/** A lockdown that a fire has put off asks again, and then needs another id. */
export function approvalRequest(given: Given, { id, tool, input, expiresAt }: Approval): EmittedEvent {
  const { incident_id, approvals, responding: severity } = given.context.case;
  const request = { severity, action: tool, input, approval_id: id, expires_at: expiresAt };
  return {
    ...about(given, type.APPROVAL_REQUEST, request),
    id: `approval-${incident_id}${approvals > 0 ? `/${approvals + 1}` : ''}`,
    topic: type.APPROVAL_REQUESTS,
  };
}

const MAX_NAMED = 20;

/** As in "a; b; and 3 more". */
export const listOf = (items: string[]): string =>
  [...items.slice(0, MAX_NAMED), ...(items.length > MAX_NAMED ? [`and ${items.length - MAX_NAMED} more`] : [])].join(
    '; ',
  );

/** Notes what a door has said of its lock. Only a failure has a `reason`. */
export function withAnswer(given: Given, answer: Case['unlocked'][number]) {
  const { unlocked, outcome } = given.context.case;
  const others = unlocked.filter(({ door_id }) => door_id !== answer.door_id);
  if (answer.reason) return noting(given, { unlocked: [...others, answer] });
  return noting(given, { unlocked: others, outcome: outcome === 'shadowed' ? outcome : answer.outcome });
}

/** The result of a lockdown that some doors have not confirmed. */
export const unconfirmed = ({
  context: {
    case: { unlocked },
  },
}: Given) => ({
  outcome: unlocked.every(({ outcome }) => outcome === 'outcome_unknown') ? 'outcome_unknown' : 'failed',
  reason: `these doors are still being tried: ${listOf(unlocked.map(({ door_id, reason }) => `${door_id}: ${reason}`))}`,
});
