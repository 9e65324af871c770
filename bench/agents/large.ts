import { threadId } from 'node:worker_threads';
import { defineAgent, reply } from 'callboard';
import { assign, createMachine } from 'xstate';
import { weighThread } from '../heap.js';
import { nowMs } from '../pace.js';

const MONTH_MS = 30 * 86_400_000;

/** Each actor keeps a text, and has a timer that does not fire while the benchmark runs. */
export const account = defineAgent({
  name: 'account',
  machine: createMachine({
    context: { text: '' },
    initial: 'open',
    states: { open: { after: { [MONTH_MS]: 'dormant' } }, dormant: {} },
    on: { keep: { actions: assign({ text: ({ event }) => event.data }) } },
  }),
});

function compute(ms: number): void {
  for (const endMs = nowMs() + ms; nowMs() < endMs; );
}

/** Does for the benchmark what only code in a shard can. */
export const helper = defineAgent({
  name: 'helper',
  machine: createMachine({
    on: {
      ping: { actions: reply(() => true) },
      weigh: { actions: reply(() => ({ threadId, ...weighThread() })) },
      compute: { actions: ({ event }) => compute(event.data) },
    },
  }),
});
