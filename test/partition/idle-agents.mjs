import { ask, defineAgent } from 'callboard';
import { createMachine, setup } from 'xstate';

const MONTH_MS = 30 * 86_400_000;

/** Takes questions, and answers none. */
export const oracle = defineAgent({ name: 'oracle', machine: createMachine({ on: { question: {} } }) });

/** Waits a month for an answer, and postpones `next` meanwhile. */
export const clerk = defineAgent({
  name: 'clerk',
  mailbox: { maxPostponeMs: MONTH_MS },
  machine: setup({ actors: { ask } }).createMachine({
    initial: 'asking',
    states: {
      asking: {
        invoke: {
          src: 'ask',
          input: ({ self }) => ({ agent: 'oracle', key: self.id, event: { type: 'question' }, timeoutMs: MONTH_MS }),
          onDone: 'ready',
        },
      },
      ready: { on: { next: {} } },
    },
  }),
});
