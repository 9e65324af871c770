import { isToolError, recordDecision, tell } from 'callboard';
import { assign, enqueueActions, raise } from 'xstate';
import { isGraver } from '../events/messages.js';
import * as type from '../events/names.js';
import { doorsIn } from '../settings/site.js';
import { failureOf, isUndecided, type Result, successOf } from '../tools/results.js';
import {
  about,
  approvalRequest,
  type Given,
  noteOf,
  noting,
  ranked,
  responseOf,
  unconfirmed,
  withAnswer,
} from './case.js';
import { beginForDoors } from './doors.js';
import { security } from './setup.js';

/** How long the doors have to confirm their locks before people are told that they have not. */
export const CONFIRM_MS = 30_000;
/** When to ask a policy that could not be reached, and a zone that was on fire. */
const [ASK_AGAIN_MS, ASK_ZONE_MS] = [5000, 60_000];
const FIRE = { outcome: 'stopped_by_fire', reason: 'the fire alarm is on, so the lockdown waits until it is cleared' };
const NO_DOORS = { outcome: 'no_doors', reason: 'the site file lists no doors for the zone, so nothing was locked' };

const inFire = ({ context }: Given): boolean => context.case.fire;
const hasLesser = ({
  context: {
    case: { pending, responding },
  },
}: Given) => pending.some((one) => isGraver(responding, one));
const next = { guard: ({ context }: Given) => context.case?.pending.length > 0, target: '#analysing' };
const ending = (params: Result) => ({ target: 'reporting', actions: { type: 'end', params } }) as const;
const resolved = { [type.INCIDENT_RESOLVED]: { guard: 'isInTime', ...ending({ outcome: 'resolved' }) } } as const;

const putBack = security.assign((given) =>
  noting(given, { pending: ranked(given.context.case.responding, ...given.context.case.pending) }),
);

const askZone = security.enqueueActions(({ context, enqueue }) => {
  const { incident_id, location } = context.case;
  enqueue(tell('security', location, { type: type.LOCKDOWN_WAITING, data: { incident_id } }));
});

/** The result event, and an alert if a lockdown is not as it should be. */
const report = security.enqueueActions((given) => {
  const { responding: severity, outcome, reason } = given.context.case;
  const action = responseOf(given);
  given.enqueue.emit(about(given, type.INCIDENT_RESULT, { severity, action, outcome, reason }));
  if (action !== 'lockdown_affected_zones' || !reason) return;
  given.enqueue({ type: 'alert', params: noteOf(given, `. The lockdown at ${severity} is not in place: ${reason}`) });
});

/** Analyse the threat, determine the response, check approval, execute. */
export const response = security.createStateConfig({
  initial: 'unassigned',
  states: {
    unassigned: { always: next, after: { memory: '#forgotten' } },
    analysing: {
      id: 'analysing',
      entry: [
        assign((given) => {
          const [responding, ...pending] = given.context.case.pending;
          return noting(given, { responding: responding!, pending });
        }),
        recordDecision((given) => ({ decision: responseOf(given), reason: given.context.case.responding })),
      ],
      always: [
        { guard: (given) => responseOf(given) === 'log_and_monitor', target: 'monitoring' },
        { guard: (given) => responseOf(given) === 'alert_security_team', target: 'alerting' },
        { guard: inFire, target: 'deferred' },
        'lockingDown',
      ],
    },
    monitoring: {
      invoke: {
        src: 'logAndMonitor',
        input: (given) => noteOf(given),
        onDone: { target: 'reporting', actions: { type: 'end', params: ({ event }) => successOf(event.output) } },
        onError: { target: 'reporting', actions: { type: 'end', params: ({ event }) => failureOf(event.error) } },
      },
      always: next,
    },
    alerting: { always: { target: 'delivering', actions: { type: 'alert', params: (given) => noteOf(given) } } },
    delivering: {
      on: { 'notice.ended': { target: 'reporting', actions: { type: 'end', params: ({ event }) => event } } },
      always: next,
    },

    // It is the policy that asks for a person's approval, so no mistake in this machine can skip it.
    lockingDown: {
      tags: 'locking',
      invoke: {
        src: 'lockdownAffectedZones',
        input: (given) => {
          const { incident_id, zone_id, message } = noteOf(given);
          const severity = given.context.case.responding;
          return { incident_id, severity, zones: [zone_id], doors: doorsIn(zone_id), reason: message };
        },
        onDone: [
          { guard: 'awaitsApproval', target: 'granted', actions: raise({ type: 'answered' }) },
          { target: 'granted' },
        ],
        onError: [
          { guard: ({ event }) => isUndecided(event.error), target: 'undecided' },
          {
            target: 'reporting',
            actions: enqueueActions(({ event, enqueue }) => {
              enqueue({ type: 'end', params: failureOf(event.error) });
              if (isToolError(event.error, 'REJECTED')) enqueue.raise({ type: 'answered' });
            }),
          },
        ],
      },
      always: { guard: inFire, target: 'deferred' },
      on: {
        ...resolved,
        'callboard.approval.pending': {
          target: '.awaitingApproval',
          actions: enqueueActions(({ context, event, enqueue }) => {
            enqueue.emit(approvalRequest({ context }, event.data));
            enqueue.assign(noting({ context }, { approvals: context.case.approvals + 1 }));
          }),
        },
      },
      initial: 'deciding',
      states: {
        deciding: {},
        awaitingApproval: {
          id: 'awaitingApproval',
          // A lesser lockdown, which may need no approval, goes first. This one is then asked for again.
          always: [{ guard: hasLesser, target: '#analysing', actions: putBack }, next],
        },
      },
    },
    undecided: { tags: 'locking', on: resolved, entry: putBack, after: { [ASK_AGAIN_MS]: 'analysing' } },
    deferred: {
      tags: 'locking',
      entry: [putBack, { type: 'end', params: FIRE }, report],
      always: { guard: (given) => !inFire(given), target: 'analysing' },
      on: resolved,
      // The all-clear is broadcast, and so misses an incident whose report was still in its mailbox.
      initial: 'waiting',
      states: { waiting: { after: { [ASK_ZONE_MS]: { target: 'waiting', reenter: true, actions: askZone } } } },
    },
    granted: {
      always: [
        { guard: ({ context }) => doorsIn(context.case.location).length === 0, ...ending(NO_DOORS) },
        { target: 'confirming', actions: raise({ type: 'granted' }) },
      ],
    },
    confirming: {
      id: 'confirming',
      tags: 'locking',
      entry: [
        beginForDoors(type.LOCKDOWN_STARTED),
        assign((given) => {
          const unlocked = given.context.doors.map((door_id) => ({
            door_id,
            outcome: 'outcome_unknown',
            reason: 'no answer',
          }));
          return noting(given, { unlocked, outcome: '', reason: '' });
        }),
      ],
      on: {
        ...resolved,
        [type.LOCK_ENDED]: { actions: assign((given) => withAnswer(given, given.event.data)) },
      },
      always: [
        { guard: inFire, target: 'reporting', actions: assign((given) => noting(given, { ...FIRE, unlocked: [] })) },
        { guard: ({ context }) => context.case.unlocked.length === 0, target: 'reporting' },
      ],
      after: { [CONFIRM_MS]: { target: 'reporting', actions: { type: 'end', params: unconfirmed } } },
    },

    reporting: { always: { target: 'closed', actions: report } },
    closed: {
      always: next,
      after: {
        memory: [
          { guard: ({ context }) => context.notices.length === 0, target: '#forgotten' },
          { target: 'closed', reenter: true },
        ],
      },
    },
  },
});
