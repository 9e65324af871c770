// In JavaScript, so that the time of a restart leaves out a TypeScript loader for each shard.
import { threadId } from 'node:worker_threads';
import { defineAgent, reply } from 'callboard';
import { assign, createMachine } from 'xstate';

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

/** A message on this channel ends the computing, so that a backlog which has served its purpose is soon gone. */
const channel = new BroadcastChannel('enough');
let computes = true;
channel.onmessage = () => {
  computes = false;
};
channel.unref();

function compute(ms) {
  for (const endMs = performance.now() + ms; computes && performance.now() < endMs; );
}

function weigh() {
  // Buffers that one collection frees are counted until the next.
  gc();
  gc();
  const { heapUsed, external } = process.memoryUsage();
  return { threadId, heapBytes: heapUsed, bufferBytes: external };
}

/** Does for the benchmark what only code in a shard can. */
export const helper = defineAgent({
  name: 'helper',
  machine: createMachine({
    on: {
      ping: { actions: reply(() => true) },
      weigh: { actions: reply(weigh) },
      compute: { actions: ({ event }) => compute(event.data) },
    },
  }),
});
