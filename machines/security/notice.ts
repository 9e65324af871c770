import { now } from 'callboard';
import { assign, sendParent, setup } from 'xstate';
import type { z } from 'zod';
import { failureOf, type Result, successOf } from '../tools/results.js';
import { type Alert, alertSecurityTeam } from '../tools/security.js';

/** From the start of one call to that of the next, at the least. */
const PACE_MS = 10_000;

/** What a notice tells its parent each time that its call ends. Only a failure has a `reason`. */
export type NoticeEnded = { type: 'notice.ended'; id: string } & Result;

/** One alert, which is sent until it has arrived. Each is a child of its own, so that none waits for another. */
export const notice = setup({
  types: {} as { input: z.input<typeof Alert>; context: { alert: z.input<typeof Alert>; sentAt: number } },
  actors: { alertSecurityTeam },
  delays: { rest: ({ context }) => Math.max(context.sentAt + PACE_MS - now(), 0) },
  actions: {
    report: sendParent(({ self }, result: Result): NoticeEnded => ({ type: 'notice.ended', id: self.id, ...result })),
  },
}).createMachine({
  id: 'notice',
  context: ({ input }) => ({ alert: input, sentAt: 0 }),
  initial: 'sending',
  states: {
    sending: {
      entry: assign({ sentAt: () => now() }),
      invoke: {
        src: 'alertSecurityTeam',
        input: ({ context }) => context.alert,
        onDone: { target: 'delivered', actions: { type: 'report', params: ({ event }) => successOf(event.output) } },
        onError: { target: 'resting', actions: { type: 'report', params: ({ event }) => failureOf(event.error) } },
      },
    },
    resting: { after: { rest: 'sending' } },
    delivered: { type: 'final' },
  },
});
