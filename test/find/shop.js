import { defineAgent, defineTool, reply } from 'callboard';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';

const charge = defineTool({
  name: 'card.charge',
  input: z.object({ pin: z.string().optional() }),
  secret: ['pin'],
  idempotent: true,
  async run(_, { progress, services }) {
    progress({ step: 'asked the bank' });
    return (await services?.bank?.()) ?? 'receipt';
  },
});

const count = assign({ notes: ({ context }) => context.notes + 1 });
const keep = assign({ kept: ({ context, event }) => [...(context.kept ?? []), event.text] });
const fail = () => {
  throw new Error('broken');
};

export const orderMachine = createMachine(
  {
    context: { notes: 0 },
    initial: 'open',
    on: {
      note: { actions: count },
      keep: { actions: keep },
      crash: { actions: fail },
      total: { actions: () => reply(7) },
    },
    states: {
      open: {
        tags: ['unpaid'],
        initial: 'new',
        on: { pay: 'charging', cancel: 'closed', doom: 'doomed' },
        states: { new: { on: { remind: 'reminded' } }, reminded: { on: { forgive: 'new' } } },
      },
      charging: {
        tags: ['unpaid'],
        invoke: { src: 'charge', input: ({ event }) => ({ pin: event.pin }), onDone: 'paid' },
      },
      paid: { on: { ship: 'closed', refund: 'open' } },
      doomed: { after: { 1: { actions: fail } } },
      closed: { type: 'final' },
    },
    output: ({ context }) => context.notes,
  },
  { actors: { charge } },
);

export const order = defineAgent({
  name: 'order',
  plain: true,
  history: true,
  subscribe: ['orders.*'],
  key: { subjectToken: 2 },
  machine: orderMachine,
});
export const ticket = defineAgent({ name: 'ticket', plain: true, retainMs: 0, machine: orderMachine });
