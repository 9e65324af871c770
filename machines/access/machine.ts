import { now, recordDecision } from 'callboard';
import { and, assign, enqueueActions, not, or } from 'xstate';
import * as type from '../events/names.js';
import { happenedAt } from '../events/time.js';
import { listedDoor } from '../settings/site.js';
import { failureOf, successOf } from '../tools/results.js';
import { door, outcomesOf } from './outcomes.js';
import { newDoor, withoutLockdown } from './setup.js';

/** A request that sat out an outage must not open a door with nobody at it. */
const STALE_AFTER_MS = 5 * 60_000;
/** How long a question may hold up a release or a lock. */
const QUERY_PATIENCE_MS = 10_000;

const report = (outcome: string, reason: string) => ({ type: 'report', params: { outcome, reason } }) as const;
const refuse = (reason: string) =>
  ['noteRequest', recordDecision({ decision: 'refused', reason }), report('refused', reason)] as const;
const doubt = <const Command>(params: Command) => ({ type: 'doubt', params }) as const;
const giveWay = { target: 'ready', actions: report('failed', 'a release or a lock had to go first') };

/**
 * One door, which no other actor commands. It is released in a fire, else locked in a lockdown, else open only for a
 * request. It sends one command at a time, and repeats a release or a lock until the controller has confirmed it.
 */
export const accessMachine = door.createMachine({
  id: 'access',
  context: ({ input }) => newDoor(input.key),
  on: {
    [type.FIRE_ALARM]: {
      actions: enqueueActions(({ context: { fires }, event, enqueue }) => {
        enqueue.assign({ fires: [...new Set([...fires, event.data.zone_id])] });
        if (fires.length === 0) enqueue('sendNow');
      }),
    },
    [type.FIRE_CLEARED]: {
      guard: ({ context, event }) => context.fires.includes(event.data.zone_id),
      actions: [
        assign(({ context, event }) => ({ fires: context.fires.filter((zone) => zone !== event.data.zone_id) })),
        'sendNow',
      ],
    },
    [type.LOCKDOWN_STARTED]: {
      actions: [
        assign({
          lockdowns: ({ context, event: { data } }) => [
            ...withoutLockdown(context, data),
            { incident_id: data.incident_id, zone_id: data.zone_id, confirmed: false },
          ],
        }),
        'sendNow',
      ],
    },
    [type.LOCKDOWN_LIFTED]: {
      actions: assign({ lockdowns: ({ context, event }) => withoutLockdown(context, event.data) }),
    },
    [type.RESTARTED]: {
      guard: and([
        or(['inFire', 'lockedDown']),
        ({ context, event }) => context.shadowedAt !== null && context.shadowedAt < event.data.before,
      ]),
      actions: 'sendNow',
    },
  },

  initial: 'starting',
  states: {
    starting: {
      always: [{ guard: ({ context }) => listedDoor(context.door) !== undefined, target: 'ready' }, 'joining'],
    },
    // Nobody knew of this door, so it has not been told if the whole site is on fire.
    joining: {
      invoke: {
        src: 'ask',
        input: ({ self }) => ({
          agent: 'site',
          key: 'site',
          event: { type: type.DOOR_JOINED, data: { key: self.id } },
        }),
        onDone: 'ready',
        onError: 'ready',
      },
      on: { changed: 'ready' },
    },
    ready: {
      always: [
        { guard: and(['isDue', 'inFire']), target: 'releasing' },
        { guard: 'isDue', target: 'locking' },
      ],
      on: {
        [type.DOOR_UNLOCK]: [
          { guard: 'inFire', target: 'releasing', actions: 'noteRequest' },
          { guard: 'lockedDown', actions: refuse('the door is locked down') },
          {
            guard: ({ event }) => now() - happenedAt(event) > STALE_AFTER_MS,
            actions: refuse('the request is more than five minutes old'),
          },
          {
            guard: ({ context, event }) => happenedAt(event) < context.lockedAt,
            actions: refuse('a lock was asked for since'),
          },
          { target: 'unlocking', actions: 'noteRequest' },
        ],
        [type.DOOR_LOCK]: [
          { guard: 'inFire', actions: refuse('the fire alarm is on') },
          {
            target: 'locking',
            actions: [
              'noteRequest',
              assign(({ context, event }) => ({
                failures: 0,
                lockedAt: Math.max(context.lockedAt, happenedAt(event)),
              })),
            ],
          },
        ],
        [type.GET_STATUS]: { target: 'querying', actions: 'noteRequest' },
      },
      initial: 'settled',
      states: {
        settled: { always: { guard: 'isUnsettled', target: 'repeating' } },
        repeating: { after: { due: 'settled' } },
      },
    },
    releasing: {
      invoke: {
        src: 'doorRelease',
        input: ({ context }) => ({ door_id: context.door }),
        ...outcomesOf('release'),
      },
      always: {
        guard: not('inFire'),
        target: 'ready',
        actions: [doubt('release'), report('outcome_unknown', 'the fire alarm was cleared meanwhile')],
      },
    },
    locking: {
      invoke: {
        src: 'doorLock',
        input: ({ context }) =>
          context.request ?? {
            door_id: context.door,
            reason: context.lockdowns.length > 0 ? 'lockdown' : 'the door is to be locked',
          },
        ...outcomesOf('lock'),
      },
      always: { guard: 'inFire', target: 'ready', actions: [doubt('lock'), report('refused', 'the fire alarm is on')] },
    },
    unlocking: {
      invoke: {
        src: 'doorUnlock',
        input: ({ context }) => context.request!,
        ...outcomesOf('unlock'),
      },
      always: [
        { guard: 'inFire', target: 'releasing', actions: doubt('unlock') },
        {
          guard: 'lockedDown',
          target: 'ready',
          actions: [doubt('unlock'), report('refused', 'the door is locked down')],
        },
      ],
    },
    querying: {
      invoke: {
        src: 'getStatus',
        input: ({ context }) => context.request!,
        onDone: { target: 'ready', actions: { type: 'report', params: ({ event }) => successOf(event.output) } },
        onError: { target: 'ready', actions: { type: 'report', params: ({ event }) => failureOf(event.error) } },
      },
      on: { changed: giveWay },
      after: { [QUERY_PATIENCE_MS]: { guard: 'isUnsettled', ...giveWay } },
    },
  },
});
