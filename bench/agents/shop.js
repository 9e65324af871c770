import { defineAgent } from 'callboard';
import { assign, createMachine, emit } from 'xstate';

/** Version 2 renames the state that nearly all orders are in. */
const version = Number(process.env.SHOP_VERSION ?? 1);
const open = version === 1 ? 'open' : 'pending';

const machine = createMachine({
  context: { notes: 0 },
  initial: open,
  on: {
    note: { actions: assign({ notes: ({ context }) => context.notes + 1 }) },
    announce: { actions: emit(({ event }) => ({ type: 'order.announced', data: event.data })) },
  },
  states: {
    [open]: { tags: 'unpaid', on: { dispute: 'disputed', close: 'closed' } },
    disputed: { tags: 'urgent' },
    closed: { type: 'final' },
  },
});

const migrate = (old) => ({ ...old, value: old.value === 'open' ? open : old.value });

export const order = defineAgent({ name: 'order', version, machine, migrate });
export const logged = defineAgent({ name: 'logged', version, machine, migrate, history: true });
/** An event for a ticket that has not started is a dead letter. */
export const ticket = defineAgent({ name: 'ticket', version, machine, migrate, startOn: [] });
