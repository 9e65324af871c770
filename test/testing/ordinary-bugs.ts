// Worlds with a bug that takes several steps in the right order, as real ones do.
import { defineAgent, defineTool, isToolError } from 'callboard';
import type { World } from 'callboard/testing';
import { createMachine, setup } from 'xstate';
import { z } from 'zod';
import { allow, neverBad } from './sabotaged.js';

const tool = (name: string, more = {}) =>
  defineTool({
    name,
    input: z.unknown(),
    timeoutMs: 5000,
    run: (_input, { key, services }) => void (services as any)[name](key),
    ...more,
  });

/** An order that is paid once, and refunded if it is cancelled, unless `states` spoils that. */
export function shop(states: (right: any) => object = () => ({})) {
  const right = {
    open: { on: { pay: 'paying', cancel: 'cancelled' } },
    paying: { invoke: { src: 'charge', onDone: 'paid', onError: 'refunding' } },
    paid: { on: { ship: 'shipped', cancel: 'refunding' } },
    refunding: { invoke: { src: 'refund', onDone: 'cancelled', onError: 'waiting' } },
    waiting: { after: { 60000: 'refunding' } },
    shipped: { type: 'final' },
    cancelled: { type: 'final' },
  };
  const actors = { charge: tool('charge'), refund: tool('refund', { idempotent: true }) };
  const machine = setup({ actors }).createMachine({ initial: 'open', states: { ...right, ...states(right) } as never });
  const agents = [
    defineAgent({ name: 'order', plain: true, input: z.object({ cents: z.int().min(1) }), machine }),
    defineAgent({ name: 'stock', subscribe: ['restock'], machine: createMachine({ on: { restock: {} } }) }),
  ];
  return (): World => {
    const paid = new Set<string>();
    return {
      agents: agents as never,
      policy: allow,
      services: { charge: (key: string) => paid.add(key), refund: (key: string) => paid.delete(key) },
      faults: ['fail', 'hang', 'lose its answer', 'crash', 'repeat', 'stray', 'old event'],
      eventually: {
        'the money is where it belongs': async (system) =>
          (await system.actors({ agent: 'order' })).every(
            ({ key, value }) => paid.has(key) === (value === 'paid' || value === 'shipped'),
          ),
      },
    };
  };
}

const stages = Array.from({ length: 6 }, (_, at) => [
  `stage${at}`,
  { on: { [`pass${at}`]: at === 5 ? 'bad' : `stage${at + 1}`, drop: 'dropped' } },
]);

/** It is prepared for every end of its call but the one with this code. */
const givesUp = (code: string, retrying: object, more: Partial<World> = {}) =>
  neverBad(
    setup({ actors: { alert: tool('alert', { idempotent: true, ...retrying }) } }).createMachine({
      initial: 'idle',
      states: {
        idle: { on: { go: 'alerting' } },
        alerting: {
          invoke: {
            src: 'alert',
            input: {},
            onDone: 'idle',
            onError: [{ guard: ({ event }) => isToolError(event.error, code as never), target: 'bad' }, 'idle'],
          },
        },
        bad: {},
      },
    }),
    { services: { alert() {} }, ...more },
  );

export const ORDINARY_BUGS: Record<string, () => World> = {
  'a cancel while the answer to a charge is lost': shop(({ paying }) => ({
    paying: { ...paying, on: { cancel: 'cancelled' } },
  })),
  'an order that is shipped while it is refunded': shop(({ refunding }) => ({
    refunding: { ...refunding, on: { ship: 'shipped' } },
  })),
  'a cancel that ends the wait for another refund': shop(({ waiting }) => ({
    waiting: { ...waiting, on: { cancel: 'cancelled' } },
  })),
  'the last of six stages, each of which can be dropped': neverBad(
    createMachine({
      initial: 'stage0',
      states: { ...Object.fromEntries(stages), dropped: { type: 'final' }, bad: {} },
    }),
  ),
  'an outage that outlasts an hour of retries': givesUp('TOOL_EXCEPTION', { retryForMs: 3_600_000 }),
  'an outage that outlasts a day of retries': givesUp('TIMEOUT', { retryForMs: 86_400_000 }),
  'an outage with no crash': givesUp('TOOL_EXCEPTION', { retryForMs: 1_200_000 }, { faults: ['fail'] }),
  'an outage that outlasts eighty retries': givesUp('TOOL_EXCEPTION', { retries: 80 }),
};
