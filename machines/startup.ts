import { agentTypes, broadcast, now } from 'callboard';
import { setup } from 'xstate';
import { z } from 'zod';
import * as type from './events/names.js';

export const startupEvents = { 'callboard.agent.ready': z.object({ agent: z.string() }) };

/** In a rolling deploy, nodes that are still in shadow mode have gone by then. */
const AGAIN_MS = 10 * 60_000;

const machine = setup({ types: agentTypes<{ at: number }, typeof startupEvents>() });

const resend = (before: (startedAt: number) => number) =>
  machine.enqueueActions(({ context, enqueue }) => {
    const event = { type: type.RESTARTED, data: { before: before(context.at) } };
    for (const agent of ['access', 'automation', 'energy', 'security']) enqueue(broadcast(agent, event));
  });

/** Going live takes a restart. So after each one, the commands that were only logged before it are sent again.
 * So does a change of the site file, and its new doors hear of the fires and lockdowns that are on. */
export const startupMachine = machine.createMachine({
  id: 'startup',
  context: { at: 0 },
  on: {
    'callboard.agent.ready': {
      guard: ({ event }) => event.data.agent === 'startup',
      target: '.started',
      actions: machine.assign({ at: () => now() }),
    },
  },
  initial: 'starting',
  states: {
    starting: {},
    started: { entry: resend((at) => at + 1), after: { [AGAIN_MS]: 'done' } },
    done: { entry: resend((at) => at), type: 'final' },
  },
});
