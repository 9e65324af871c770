import { type Asker, agentTypes, ask, asker, type EventsOf, now, reply } from 'callboard';
import { assign, enqueueActions, setup } from 'xstate';
import type { z } from 'zod';
import { doorKey } from '../events/keys.js';
import { DoorCommand, FireAlarm, Lockdown, Restarted } from '../events/messages.js';
import * as type from '../events/names.js';
import { listedDoor } from '../settings/site.js';
import { doorLock, doorRelease, doorUnlock, getStatus } from '../tools/doors.js';
import type { Result } from '../tools/results.js';

const UNLOCK_SECONDS = 5;
/** How long after it was given up a command may still reach the controller, and undo a later one. */
const MAY_LAND_MS = 150_000;

const commandFor = (action: z.output<typeof DoorCommand>['action']) =>
  DoorCommand.refine((command) => command.action === action || command.action === 'ACTION_UNSPECIFIED', {
    path: ['action'],
    error: `must be ${action} for this event type, or be left out`,
  });

/** What the agent subscribes to. */
export const doorCommands = {
  [type.DOOR_UNLOCK]: commandFor('UNLOCK'),
  [type.DOOR_LOCK]: commandFor('LOCK'),
  [type.GET_STATUS]: commandFor('STATUS_QUERY'),
};

/** The rest come only from other agents. */
export const accessEvents = {
  ...doorCommands,
  [type.FIRE_ALARM]: FireAlarm,
  [type.FIRE_CLEARED]: FireAlarm,
  [type.LOCKDOWN_STARTED]: Lockdown,
  [type.LOCKDOWN_LIFTED]: Lockdown,
  [type.RESTARTED]: Restarted,
};

export type Command = 'release' | 'lock' | 'unlock';

interface Request extends Omit<z.output<typeof DoorCommand>, 'action' | 'timestamp'> {
  id: string;
  type: string;
  asker?: Asker | undefined;
}

export interface AccessContext {
  /** The door's name, as its controller spells it. */
  door: string;
  /** The zones whose fire alarm releases this door. The whole site is `''`. */
  fires: string[];
  /** The incidents that hold it locked, and whether each was last told that it is. */
  lockdowns: { incident_id: string; zone_id: string; confirmed: boolean }[];
  /** The person's command that is being carried out. */
  request: Request | null;
  /** When the controller is next to be told the wanted state. */
  dueAt: number | null;
  /** How often in a row it has not confirmed that. */
  failures: number;
  /** Until when a command of each kind, which it never confirmed, may yet land. */
  unconfirmed: Partial<Record<Command, number>>;
  /** When the latest lock that a person asked for happened. */
  lockedAt: number;
  /** Since when its releases and locks have only been logged. */
  shadowedAt: number | null;
}

export const newDoor = (door: string): AccessContext => ({
  door: listedDoor(door) ?? door,
  fires: [],
  lockdowns: [],
  request: null,
  dueAt: null,
  failures: 0,
  unconfirmed: {},
  lockedAt: 0,
  shadowedAt: null,
});

// A lockdown that version 1 stored does not name its zone.
export const withoutLockdown = ({ lockdowns }: AccessContext, { incident_id, zone_id }: z.output<typeof Lockdown>) =>
  lockdowns.filter((one) => one.incident_id !== incident_id || ![zone_id, ''].includes(one.zone_id));

export const doubting = ({ unconfirmed }: AccessContext, command: Command) => ({
  unconfirmed: { ...unconfirmed, [command]: now() + MAY_LAND_MS },
});

export const access = setup({
  types: agentTypes<AccessContext, typeof accessEvents, { type: 'changed' }>(),
  actors: { doorRelease, doorLock, doorUnlock, getStatus, ask },
  guards: {
    inFire: ({ context }) => context.fires.length > 0,
    lockedDown: ({ context }) => context.lockdowns.length > 0,
    isDue: ({ context }) => context.dueAt !== null && context.dueAt <= now(),
    isUnsettled: ({ context }) => context.dueAt !== null,
  },
  delays: { due: ({ context }) => context.dueAt! - now() },
  actions: {
    noteRequest: assign(({ context, event: given }) => {
      const event = given as EventsOf<typeof doorCommands>;
      const { door_id, duration_seconds, reason, requested_by } = event.data;
      const named = door_id || event.subject || context.door;
      const request = { id: event.id, type: event.type, door_id: named, reason, requested_by, asker: asker() };
      return {
        request: { ...request, duration_seconds: duration_seconds || UNLOCK_SECONDS },
        door: doorKey(named) === doorKey(context.door) ? (listedDoor(named) ?? named) : context.door,
      };
    }),
    /** Ends the person's command, if there is one. */
    report: enqueueActions(({ context: { request }, enqueue }, result: Result) => {
      if (!request) return;
      const data = { request_id: request.id, command: request.type, door_id: request.door_id, ...result };
      enqueue.emit({ type: type.DOOR_RESULT, data });
      enqueue(reply(data, { to: request.asker }));
      enqueue.assign({ request: null });
    }),
    doubt: assign(({ context }, command: Command) => doubting(context, command)),
    sendNow: enqueueActions(({ enqueue }) => {
      enqueue.assign({ dueAt: now(), failures: 0 });
      enqueue.raise({ type: 'changed' });
    }),
  },
});
