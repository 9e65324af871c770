import { agentTypes, defineAgent, reply } from 'callboard';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { ADDED, AGENT, type Basket, EMPTY, PRICED, priceOf, SUBJECT, withAdded } from '../interfaces/basket.js';

const line = z.object({ sku: z.string(), quantity: z.int().positive(), cents: z.int().positive() });
const data = z.object({ seq: z.int().nonnegative(), lines: z.array(line) });
const events = { [ADDED]: data, [PRICED]: data };

export const basket = defineAgent({
  name: AGENT,
  subscribe: [SUBJECT],
  events,
  machine: setup({
    types: agentTypes<Basket, typeof events>(),
    actions: { add: assign(({ context, event }) => withAdded(context, event.data)) },
  }).createMachine({
    context: EMPTY,
    on: {
      [ADDED]: { actions: 'add' },
      [PRICED]: { actions: ['add', reply(({ event }) => priceOf(event.data))] },
    },
  }),
});
