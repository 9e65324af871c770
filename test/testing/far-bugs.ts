// Worlds with a bug behind a deadline that is days away.
import { defineTool, isToolError } from 'callboard';
import type { World } from 'callboard/testing';
import { assign, createMachine, setup } from 'xstate';
import { z } from 'zod';
import { neverBad } from './sabotaged.js';

export const DAY = 86_400_000;

/** A booking that goes wrong if nobody comes in this time. */
export const noShow = (ms: number, beside: object = {}) =>
  createMachine({
    type: 'parallel',
    states: {
      room: {
        initial: 'free',
        states: {
          free: { on: { book: 'held' } },
          held: { after: { [ms]: '#bad' }, on: { cancel: 'free', checkin: 'in' } },
          in: { on: { checkout: 'free' } },
          lost: { id: 'bad' },
        },
      },
      beside,
    },
  });

export const noneLost: Partial<World> = {
  invariants: { 'none is lost': async (system) => (await system.actors({ state: 'room.lost' })).length === 0 },
};

const bill = defineTool({
  name: 'bill',
  input: z.object({ period: z.int(), tries: z.int() }),
  idempotent: true,
  timeoutMs: 10_000,
  run: ({ period, tries }, { key, services }) =>
    void (services as any).paid.set(`${key} ${period} ${tries}`, `${key} ${period}`),
});

const subscription = setup({ actors: { bill } }).createMachine({
  context: { period: 0, tries: 0 },
  initial: 'active',
  states: {
    active: {
      after: { [30 * DAY]: { target: 'billing', actions: assign({ period: ({ context }) => context.period + 1 }) } },
      on: { cancel: 'ended' },
    },
    billing: {
      invoke: {
        src: 'bill',
        input: ({ context }) => context as never,
        onDone: 'active',
        onError: { target: 'dunning', actions: assign({ tries: ({ context }) => context.tries + 1 }) },
      },
    },
    dunning: { after: { [DAY]: 'billing' }, on: { card: 'billing', cancel: 'ended' } },
    ended: { type: 'final' },
  },
});

const expires = setup({ actors: { bill } }).createMachine({
  initial: 'idle',
  states: {
    idle: { on: { go: 'asking' } },
    asking: {
      invoke: {
        src: 'bill',
        input: { period: 1, tries: 0 },
        onError: [{ guard: ({ event }) => isToolError(event.error, 'EXPIRED'), target: 'bad' }, 'idle'],
      },
    },
    bad: {},
  },
});

export const FAR_BUGS: Record<string, () => World> = {
  'a no-show after a day': neverBad(noShow(DAY), noneLost),
  'a no-show after ten years': neverBad(noShow(3650 * DAY), noneLost),
  'a no-show after a month of timers': neverBad(
    noShow(30 * DAY, { initial: 'on', states: { on: { after: { 60000: { target: 'on', reenter: true } } } } }),
    noneLost,
  ),
  'an approval that expires after a month': neverBad(expires, {
    policy: () => ({ effect: 'require_approval', expiresInMs: 30 * DAY }),
    tools: { bill() {} },
  }),
  'the thirteenth monthly renewal': () => {
    const paid = new Map<string, string>();
    const invariants = { 'a year at most': () => ![...paid.values()].some((period) => period.endsWith(' 13')) };
    return neverBad(subscription, { services: { paid }, invariants }, { input: z.object({}) })();
  },
  'a monthly renewal that bills twice': () => {
    const paid = new Map<string, string>();
    const invariants = { 'once a period': () => new Set(paid.values()).size === paid.size };
    return neverBad(subscription, { services: { paid }, invariants }, { input: z.object({}) })();
  },
};
