import { now, recordDecision } from 'callboard';
import { and, assign, emit, enqueueActions, not, or, raise } from 'xstate';
import * as type from '../events/names.js';
import { happenedAt } from '../events/time.js';
import { locksDown } from '../settings/playbooks.js';
import { isLive } from '../tools/results.js';
import {
  about,
  type Given,
  isGraverNews,
  isLesserNews,
  noteOf,
  noting,
  raisedBy,
  ranked,
  unconfirmed,
  withAnswer,
} from './case.js';
import { beginForDoors, endForDoors } from './doors.js';
import { CONFIRM_MS, response } from './response.js';
import { nextEscalation, type Report, security } from './setup.js';

/** Tells the next person of the playbook, for as long as nobody answers. */
const escalation = security.createStateConfig({
  on: {
    answered: '.idle',
    [type.INCIDENT_ACKNOWLEDGED]: { guard: 'isInTime', target: '.idle' },
    [type.INCIDENT_RESOLVED]: { guard: 'isInTime', target: '.idle' },
  },
  initial: 'idle',
  states: {
    idle: { on: { graver: { target: 'unanswered', actions: assign((given) => noting(given, { since: now() })) } } },
    unanswered: {
      always: [
        { guard: ({ context }) => !nextEscalation({ ...context.case, escalations: 0 }), target: 'idle' },
        { guard: ({ context }) => !nextEscalation(context.case), target: 'exhausted' },
      ],
      on: {
        graver: { target: 'unanswered', reenter: true },
        [type.RESTARTED]: {
          guard: ({ context, event }) => (context.case.shadowedAt ?? Infinity) < event.data.before,
          actions: { type: 'alert', params: (given) => noteOf(given) },
        },
      },
      after: { patience: 'escalating' },
    },
    escalating: {
      entry: [
        emit((given) => about(given, type.INCIDENT_ESCALATED, { to: nextEscalation(given.context.case)?.to })),
        { type: 'alert', params: (given) => ({ ...noteOf(given), to: nextEscalation(given.context.case)?.to }) },
        assign((given) => noting(given, { escalations: given.context.case.escalations + 1 })),
      ],
      always: 'unanswered',
    },
    exhausted: { on: { graver: 'unanswered' } },
    /** Where `migrate` puts an incident whose latest step may not have reached its person. */
    overdue: { always: 'escalating' },
  },
});

const announce = (eventType: string) =>
  security.emit(({ context }) => {
    const { incident_id, location } = context.case;
    return { type: eventType, subject: location, data: { incident_id, zone_id: location } };
  });

/** How long the doors are held. Each door gives a fire the priority by itself. */
const lockdown = security.createStateConfig({
  initial: 'none',
  states: {
    none: { id: 'noLockdown', on: { granted: 'holding' } },
    holding: {
      id: 'holding',
      entry: announce(type.LOCKDOWN_STARTED),
      exit: [announce(type.LOCKDOWN_LIFTED), endForDoors(type.LOCKDOWN_LIFTED)],
      initial: 'timing',
      states: { timing: { after: { lockdownTime: '#noLockdown' } } },
      on: {
        granted: '.timing',
        [type.INCIDENT_RESOLVED]: { guard: 'isInTime', target: 'none' },
        [type.RESTARTED]: { actions: beginForDoors(type.LOCKDOWN_STARTED, { onlyNew: true }) },
      },
    },
  },
});

/** The doors keep a lockdown up by themselves. People hear whenever one begins to fail anew, as after a fire. */
const lapses = security.createStateConfig({
  on: {
    [type.LOCK_ENDED]: {
      guard: and(['isLockedDown', not('isConfirming')]),
      actions: enqueueActions((given) => {
        if (given.event.data.isFirstFailure) given.enqueue.raise({ type: 'lapsed' });
        given.enqueue.assign(noting(given, { unlocked: withAnswer(given, given.event.data).case.unlocked }));
      }),
    },
  },
  initial: 'none',
  states: {
    none: { on: { lapsed: 'waiting' } },
    waiting: {
      always: { guard: or([not('isLockedDown'), ({ context }) => context.case.unlocked.length === 0]), target: 'none' },
      after: {
        [CONFIRM_MS]: {
          target: 'none',
          actions: {
            type: 'alert',
            params: (given) => noteOf(given, `. The lockdown is no longer in place: ${unconfirmed(given).reason}`),
          },
        },
      },
    },
  },
});

const reportIn = ({ event }: { event: object }) => (event as { data: Report }).data;

const queueReport = security.assign((given) => {
  const { severity, fire, dated } = reportIn(given);
  const { reports, pending } = given.context.case;
  return noting(given, { fire, reports: [...reports, { severity, dated }], pending: ranked(...pending, severity) });
});

/** For each report, also one that changes nothing. */
const noteReport = security.assign((given) => {
  const { severity, dated } = reportIn(given);
  const { isRevised, reports, knownUntil } = given.context.case;
  return noting(given, {
    isRevised: isRevised || reports.some((report) => report.severity !== severity),
    knownUntil: Math.max(knownUntil, dated.stated ?? 0),
  });
});

const noteFire = (fire: boolean) => ({
  guard: ({ context, event }: Given & { event: { data: { zone_id: string } } }) =>
    event.data.zone_id === context.case?.location,
  actions: security.assign((given) => noting(given, { fire })),
});

/** Takes the news of one incident. */
const news = security.createStateConfig({
  on: {
    [type.INCIDENT_ASSIGNED]: [
      {
        guard: ({ context, event }) => isGraverNews(context, event.data),
        actions: [
          assign(({ context, event }) => ({ case: raisedBy(context.case, event.data) })),
          noteReport,
          queueReport,
          // The team hears of a lockdown at once, whether or not it waits for approval.
          enqueueActions((given) => {
            if (locksDown(given.context.case.severity)) given.enqueue({ type: 'alert', params: noteOf(given) });
          }),
          raise({ type: 'graver' }),
        ],
      },
      {
        guard: and([not('isLockedDown'), ({ context, event }) => isLesserNews(context, event.data)]),
        actions: [noteReport, queueReport],
      },
      {
        actions: [
          noteReport,
          recordDecision({ decision: 'ignored', reason: 'the incident is known, and is no graver than before' }),
        ],
      },
    ],
    [type.INCIDENT_RESOLVED]: {
      guard: and(['isInTime', ({ context }) => context.case !== undefined]),
      actions: assign((given) => {
        const knownUntil = Math.max(given.context.case.knownUntil, happenedAt(given.event));
        return noting(given, { isResolved: true, knownUntil, pending: [] });
      }),
    },
    [type.FIRE_ALARM]: noteFire(true),
    [type.FIRE_CLEARED]: noteFire(false),
    'notice.ended': {
      actions: [
        'noteNotice',
        assign((given) => {
          const { reason, receipt } = given.event;
          return reason
            ? {}
            : noting(given, { shadowedAt: isLive(receipt) ? null : (given.context.case.shadowedAt ?? now()) });
        }),
      ],
    },
  },
});

/** An incident's actor. People are told and doors are held beside the response, so neither waits for an approval. */
export const incident = security.createStateConfig({
  type: 'parallel',
  states: { news, response, lockdown, lapses, escalation },
});
