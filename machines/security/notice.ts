import { sendParent, setup } from 'xstate';
import type { z } from 'zod';
import { failureOf, type Result, successOf } from '../tools/results.js';
import { type Alert, alertSecurityTeam } from '../tools/security.js';

const REST_MS = 10_000;

/** What a notice tells its parent each time that its call ends. Only a failure has a `reason`. */
export type NoticeEnded = { type: 'notice.ended'; id: string } & Result;

/** One alert, which is sent until it has arrived. Each is a child of its own, so that none waits for another. */
export const notice = setup({
  types: {} as { input: z.input<typeof Alert>; context: z.input<typeof Alert> },
  actors: { alertSecurityTeam },
  actions: {
    report: sendParent(({ self }, result: Result): NoticeEnded => ({ type: 'notice.ended', id: self.id, ...result })),
  },
}).createMachine({
  id: 'notice',
  context: ({ input }) => input,
  initial: 'sending',
  states: {
    sending: {
      invoke: {
        src: 'alertSecurityTeam',
        input: ({ context }) => context,
        onDone: { target: 'delivered', actions: { type: 'report', params: ({ event }) => successOf(event.output) } },
        onError: { target: 'resting', actions: { type: 'report', params: ({ event }) => failureOf(event.error) } },
      },
    },
    resting: { after: { [REST_MS]: 'sending' } },
    delivered: { type: 'final' },
  },
});
