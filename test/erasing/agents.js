import { ask, defineAgent, defineTool, recordDecision, reply, tell } from 'callboard';
import { assign, emit, fromCallback, sendTo, setup } from 'xstate';
import { z } from 'zod';

export const policy = ({ tool }) => ({ effect: tool === 'gated' ? 'require_approval' : 'allow' });

const input = z.unknown();
const actors = {
  quick: defineTool({ name: 'quick', input, run: (given) => given }),
  gated: defineTool({ name: 'gated', input, run: (given) => given }),
  slow: defineTool({ name: 'slow', input, run: (given, context) => context.services.slow(given, context) }),
  listener: fromCallback(() => {}),
};

const data = ({ event }) => event.data;
const keep = assign({ notes: ({ context, event }) => [...context.notes, event.data ?? event.output] });
const calling = (src) => ({ invoke: { src, input: data, onDone: { target: 'idle', actions: keep }, onError: 'idle' } });
const fail = ({ context }) => {
  throw new Error(`failed with ${context.notes}`);
};

const machine = setup({ actors }).createMachine({
  context: ({ input }) => ({ key: input.key, notes: [] }),
  initial: 'idle',
  states: {
    idle: {
      on: {
        note: { actions: keep },
        judge: { actions: recordDecision(({ event }) => ({ decision: 'judged', data: event.data })) },
        read: { actions: reply(({ context }) => context.notes) },
        ponder: {},
        shout: { actions: emit(({ event }) => ({ type: 'shouted', data: event.data })) },
        crash: { actions: fail },
        loop: {
          actions: tell(
            'customer',
            ({ context }) => context.key,
            ({ event }) => ({ type: 'loop', data: event.data }),
          ),
        },
        forward: { actions: tell('customer', 'friend', ({ event }) => ({ type: 'note', data: event.data })) },
        query: 'querying',
        quick: 'quick',
        gated: 'gated',
        slow: 'slow',
        listen: 'listening',
        remind: 'reminding',
        doom: 'doomed',
        finish: 'done',
      },
    },
    quick: calling('quick'),
    gated: calling('gated'),
    slow: { ...calling('slow'), on: { cancel: 'idle' } },
    querying: {
      invoke: {
        src: ask,
        input: data,
        onDone: 'idle',
        onError: { target: 'idle', actions: assign({ notes: ({ event }) => [event.error.cause.code] }) },
      },
    },
    listening: {
      invoke: { id: 'ear', src: 'listener', input: data },
      on: { say: { actions: sendTo('ear', ({ event }) => event) } },
    },
    reminding: { after: { 3600000: 'idle' } },
    doomed: { after: { 0: { actions: fail } } },
    done: { type: 'final' },
  },
  output: ({ context }) => context.notes,
});

const settings = {
  machine,
  mailbox: { size: 1000 },
  remember: 3,
  history: true,
  events: { checked: z.object({ n: z.number() }) },
};

export const customer = defineAgent({ ...settings, name: 'customer', subscribe: ['customers.*'] });
export const strict = defineAgent({ ...settings, name: 'strict', supervision: { strategy: 'stop' } });
export const meter = defineAgent({
  ...settings,
  name: 'meter',
  subscribe: [{ subject: 'meters.*', type: 'note' }],
  key: { subjectToken: 2 },
});
