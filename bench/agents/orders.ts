import { agentTypes, defineAgent, defineTool, type ToolContext } from 'callboard';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { ORDER_AGENT, ORDER_PLACED, type Order, type Step } from '../calls/order.js';
import type { Tally } from '../calls/tally.js';

// The plain events that load the system go to this agent.
export { zone } from './compiled.js';

const fields = { number: z.int(), sku: z.string(), quantity: z.int().positive(), cents: z.int().positive() };
const placed = z.object(fields);
const events = { [ORDER_PLACED]: placed };

const doNothing = (name: Step) => ({
  name,
  run: ({ number }: { number: number }, { services }: ToolContext<{ tally: Tally }>) =>
    services.tally.ran(name, number),
});

const reserve = defineTool({
  ...doNothing('stock.reserve'),
  input: placed.pick({ number: true, sku: true, quantity: true }),
});
const charge = defineTool({ ...doNothing('card.charge'), input: placed.pick({ number: true, cents: true }) });
const ship = defineTool({ ...doNothing('parcel.ship'), input: placed.pick({ number: true, sku: true }) });

export const order = defineAgent({
  name: ORDER_AGENT,
  events,
  machine: setup({ types: agentTypes<Order, typeof events>(), actors: { reserve, charge, ship } }).createMachine({
    context: { number: 0, sku: '', quantity: 0, cents: 0 },
    initial: 'new',
    states: {
      new: { on: { [ORDER_PLACED]: { target: 'reserving', actions: assign(({ event }) => event.data) } } },
      reserving: {
        invoke: {
          src: 'reserve',
          input: ({ context: { number, sku, quantity } }) => ({ number, sku, quantity }),
          onDone: 'charging',
        },
      },
      charging: {
        invoke: { src: 'charge', input: ({ context: { number, cents } }) => ({ number, cents }), onDone: 'shipping' },
      },
      shipping: {
        invoke: { src: 'ship', input: ({ context: { number, sku } }) => ({ number, sku }), onDone: 'shipped' },
      },
      shipped: { type: 'final' },
    },
    output: ({ context }: { context: Order }) => ({ number: context.number }),
  }),
});
