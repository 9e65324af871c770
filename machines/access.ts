import { agentTypes, asker, now, recordDecision, reply } from 'callboard';
import { assign, enqueueActions, setup } from 'xstate';
import type { z } from 'zod';
import { DoorCommand, Lockdown } from './events/messages.js';
import * as type from './events/names.js';
import { doorLock, doorUnlock, getStatus } from './tools/doors.js';
import { failureOf } from './tools/failure.js';
import type { Receipt } from './tools/services.js';

const UNLOCK_SECONDS = 5;
/** A request that sat out an outage must not open a door with nobody at it. */
const STALE_AFTER_MS = 5 * 60_000;

const commandFor = (action: z.output<typeof DoorCommand>['action']) =>
  DoorCommand.refine((command) => command.action === action || command.action === 'ACTION_UNSPECIFIED', {
    path: ['action'],
    error: `must be ${action} for this event type, or be left out`,
  });

export const doorCommands = {
  [type.DOOR_UNLOCK]: commandFor('UNLOCK'),
  [type.DOOR_LOCK]: commandFor('LOCK'),
  [type.GET_STATUS]: commandFor('STATUS_QUERY'),
};

export const accessEvents = { ...doorCommands, [type.LOCKDOWN_STARTED]: Lockdown, [type.LOCKDOWN_LIFTED]: Lockdown };

export interface AccessContext {
  /** The incidents whose lockdown holds this door. */
  lockdowns: string[];
  request: {
    id: string;
    type: string;
    door_id: string;
    duration_seconds: number;
    reason: string;
    requested_by: string;
  };
}

type Result = { outcome: string; reason?: string; receipt?: Receipt };

const succeeded = (receipt: Receipt | undefined): Result => ({
  outcome: receipt?.shadow ? 'shadowed' : 'succeeded',
  ...(receipt && { receipt }),
});

const access = setup({
  types: agentTypes<AccessContext, typeof accessEvents>(),
  actors: { doorUnlock, doorLock, getStatus },
  actions: {
    noteRequest: assign({
      request: ({ context, event }) => {
        const { door_id, duration_seconds, reason, requested_by } = event.data as z.output<typeof DoorCommand>;
        return {
          id: event.id,
          type: event.type,
          door_id: door_id || event.subject || context.request.door_id,
          duration_seconds: duration_seconds || UNLOCK_SECONDS,
          reason,
          requested_by,
        };
      },
    }),
    report: enqueueActions(({ context: { request }, enqueue }, result: Result) => {
      const data = { request_id: request.id, command: request.type, door_id: request.door_id, ...result };
      enqueue.emit({ type: type.DOOR_RESULT, data });
      // A command that came on NATS has no asker, and its result is not for whoever else has asked.
      enqueue(reply(data, { to: asker() }));
    }),
  },
});

const refuse = (reason: string) =>
  [
    'noteRequest',
    recordDecision({ decision: 'refused', reason }),
    { type: 'report', params: { outcome: 'refused', reason } },
  ] as const;

const calling = <const Tool extends string>(src: Tool) =>
  ({
    invoke: {
      src,
      input: ({ context }: { context: AccessContext }) => context.request,
      onDone: {
        target: 'ready',
        actions: {
          type: 'report',
          params: ({ event }: { event: { output: Receipt | undefined } }) => succeeded(event.output),
        },
      },
      onError: {
        target: 'ready',
        actions: { type: 'report', params: ({ event }: { event: { error: unknown } }) => failureOf(event.error) },
      },
    },
  }) as const;

/** Takes one door's commands in order. Every unlock passes through here, so the policy can count them. */
export const accessMachine = access.createMachine({
  id: 'access',
  context: ({ input }) => ({
    lockdowns: [],
    request: { id: '', type: '', door_id: input.key, duration_seconds: 0, reason: '', requested_by: '' },
  }),
  on: {
    [type.LOCKDOWN_STARTED]: {
      actions: assign({
        lockdowns: ({ context, event }) => [...new Set([...context.lockdowns, event.data.incident_id])],
      }),
    },
    [type.LOCKDOWN_LIFTED]: {
      actions: assign({
        lockdowns: ({ context, event }) => context.lockdowns.filter((id) => id !== event.data.incident_id),
      }),
    },
  },
  initial: 'ready',
  states: {
    ready: {
      on: {
        [type.DOOR_UNLOCK]: [
          { guard: ({ context }) => context.lockdowns.length > 0, actions: refuse('the door is locked down') },
          {
            guard: ({ event }) => event.time !== undefined && now() - Date.parse(event.time) > STALE_AFTER_MS,
            actions: refuse('the request is more than five minutes old'),
          },
          { target: 'unlocking', actions: 'noteRequest' },
        ],
        [type.DOOR_LOCK]: { target: 'locking', actions: 'noteRequest' },
        [type.GET_STATUS]: { target: 'querying', actions: 'noteRequest' },
      },
    },
    unlocking: calling('doorUnlock'),
    locking: calling('doorLock'),
    querying: calling('getStatus'),
  },
});
