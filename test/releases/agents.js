// The agents of the stores that earlier releases made. Those stores name their states, timers and invokes, so a change
// to any of these is a deploy that the stores must be fitted to.
import { ask, defineAgent, defineTool, reply, tell } from 'callboard';
import { defineChatAgent } from 'callboard/llm';
import { assign, createMachine, emit, fromPromise, raise, setup } from 'xstate';
import { z } from 'zod';

// Every thread of a system imports this module, so they all get the same clock. `stores.ts` says when it is shifted.
const shiftMs = Number(process.env.CLOCK_SHIFT_MS ?? 0);
// biome-ignore lint/complexity/useDateNow: it replaces `Date.now`, and may do so twice in the thread of a test.
if (shiftMs !== 0) Date.now = () => Number(new Date()) + shiftMs;

const MINUTE_MS = 60_000;
const YEAR_MS = 365 * 86_400_000;
const FOR_EVER_MS = 1000 * YEAR_MS;

/** What a system needs beside these agents, for nothing in an old store to expire. */
export const options = {
  workers: 1,
  timeZone: 'UTC',
  auditRetentionMs: 100 * YEAR_MS,
  // Ten years is the most that a policy may give.
  policy: ({ tool }) =>
    tool === 'unlock' ? { effect: 'require_approval', expiresInMs: 10 * YEAR_MS } : { effect: 'allow' },
};

const log = (entryOf) => assign({ log: ({ context, event }) => [...context.log, entryOf(event)] });
const logData = log(({ data }) => data);
const fail = () => {
  throw new Error('out of order');
};

const toolNamed = (name, settings) =>
  defineTool({
    name,
    input: z.object({ what: z.string() }),
    validForMs: FOR_EVER_MS,
    run: ({ what }, { services, callId }) => services.run({ tool: name, what, callId }),
    ...settings,
  });

const actors = {
  ask,
  unlock: toolNamed('unlock'),
  charge: toolNamed('charge'),
  lookUp: toolNamed('lookUp', { idempotent: true }),
  broken: toolNamed('broken', { run: fail }),
  plain: fromPromise(() => new Promise(() => {})),
};

/** A state that waits for one call, with the event's data as its input, and logs how it ended. */
const waitingFor = (src) => ({
  invoke: {
    src,
    input: ({ event }) => (src === 'ask' ? { ...event.data, timeoutMs: FOR_EVER_MS } : event.data),
    onDone: { target: 'idle', actions: log(({ output }) => output) },
    onError: { target: 'idle', actions: log(({ error }) => error.code) },
  },
  on: { cancel: 'idle' },
});

export const diary = defineAgent({
  name: 'diary',
  subscribe: ['notes.>'],
  remember: 3,
  machine: createMachine({
    context: { log: [] },
    on: { note: { actions: logData }, replace: { actions: assign({ log: ({ event }) => [event.data] }) } },
  }),
});

export const alarm = defineAgent({
  name: 'alarm',
  machine: createMachine({
    context: { log: [] },
    initial: 'off',
    states: {
      off: { on: { set: 'set', setFar: 'setFar', setFaulty: 'setFaulty' } },
      set: { after: { [MINUTE_MS]: { target: 'off', actions: log(() => 'rang') } } },
      setFar: { after: { [FOR_EVER_MS]: 'off' } },
      setFaulty: { after: { 1: { target: 'off', actions: fail } } },
    },
    on: {
      remind: { actions: raise(({ event }) => ({ type: 'reminder', data: event.data }), { delay: MINUTE_MS }) },
      reminder: { actions: logData },
    },
  }),
});

export const clerk = defineAgent({
  name: 'clerk',
  mailbox: { maxPostponeMs: FOR_EVER_MS },
  machine: setup({ actors }).createMachine({
    context: { log: [] },
    initial: 'idle',
    states: {
      idle: {
        on: {
          note: { actions: logData },
          report: { actions: reply(({ context }) => context.log) },
          unlock: 'unlocking',
          charge: 'charging',
          lookUp: 'lookingUp',
          plain: 'promising',
          ask: 'asking',
          risk: 'risking',
        },
      },
      unlocking: waitingFor('unlock'),
      charging: waitingFor('charge'),
      lookingUp: waitingFor('lookUp'),
      promising: waitingFor('plain'),
      asking: waitingFor('ask'),
      risking: { invoke: { src: 'broken', input: { what: 'nothing' }, onDone: 'idle' } },
    },
  }),
});

export const oracle = defineAgent({
  name: 'oracle',
  machine: createMachine({
    initial: 'idle',
    states: {
      idle: { on: { question: 'pondering' } },
      pondering: { on: { answer: { target: 'idle', actions: reply(({ event }) => event.data) } } },
    },
  }),
});

export const courier = defineAgent({
  name: 'courier',
  subscribe: ['parcels.>'],
  machine: createMachine({
    on: {
      dispatch: {
        actions: [
          emit(({ event }) => ({
            type: 'note',
            topic: 'notes.dispatched',
            subject: 'emitted',
            data: event.data ?? 'by emit',
          })),
          tell('diary', 'told', ({ event }) => ({ type: 'note', data: event.data ?? 'by tell' })),
        ],
      },
    },
  }),
});

const fragile = (name, strategy) =>
  defineAgent({
    name,
    supervision: { strategy },
    machine: createMachine({
      context: { log: [] },
      initial: 'faulty',
      states: {
        faulty: { on: { use: { actions: fail }, repair: 'sound' } },
        sound: { on: { use: { actions: logData } } },
      },
      on: { note: { actions: logData } },
    }),
  });

export const pump = fragile('pump', 'resume');
export const fuse = fragile('fuse', 'stop');

export const lift = defineAgent({
  name: 'lift',
  mailbox: { maxPostponeMs: FOR_EVER_MS },
  machine: setup({ actors }).createMachine({
    context: { log: [] },
    initial: 'idle',
    states: { idle: { on: { charge: 'charging', note: { actions: logData } } }, charging: waitingFor('charge') },
  }),
});

/** Its answer is all that it was shown, so an answer proves the history. */
function generate({ messages }) {
  const { role, text } = messages.at(-1);
  if (role === 'user' && text === 'Open the gate')
    return { toolCalls: [{ id: 'c1', tool: 'unlock', input: { what: 'gate' } }] };
  return { text: messages.map((message) => (message.role === 'user' ? message.text : message.role)).join(' | ') };
}

export const assistant = defineChatAgent({
  name: 'assistant',
  engine: { generate: async (request) => generate(request) },
  tools: [actors.unlock],
  forgetAfterMs: Infinity,
});
