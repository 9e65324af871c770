// The chat agents of the stores of conversations that earlier releases made.
import { defineAgent, defineTool, reply } from 'callboard';
import { defineActorTool, defineChatAgent } from 'callboard/llm';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';

// Every thread of a system imports this module, so they all get the same clock.
const shiftMs = Number(process.env.CLOCK_SHIFT_MS ?? 0);
// biome-ignore lint/complexity/useDateNow: it replaces `Date.now`, and may do so twice in the thread of a test.
if (shiftMs !== 0) Date.now = () => Number(new Date()) + shiftMs;

const DAY_MS = 86_400_000;

function policy({ tool, key, input }) {
  const ask = { effect: 'require_approval', reason: 'for approvers: the guard must agree', expiresInMs: DAY_MS };
  if (tool === 'assistant.model') return key.endsWith('/guarded') ? ask : { effect: 'allow' };
  if (input.what === 'vault') return { effect: 'deny', reason: 'for approvers: the vault stays shut' };
  return (tool === 'unlock' && !input.what.endsWith('free')) || input.password === 'swordfish'
    ? ask
    : { effect: 'allow' };
}

export const options = { workers: 1, timeZone: 'UTC', policy };

const toolNamed = (name, settings) =>
  defineTool({
    name,
    input: z.object({ what: z.string() }),
    validForMs: DAY_MS,
    timeoutMs: 600_000,
    run: (input, { services }) => services.run(`${name}:${input.what ?? input.password ?? input[0].pin}`),
    ...settings,
  });

const tools = [
  toolNamed('look', { idempotent: true }),
  toolNamed('unlock', { idempotent: true }),
  toolNamed('charge'),
  toolNamed('login', { input: z.object({ password: z.string() }), secret: ['password'] }),
  // A model gives this input as `{ input }`, since it is no object.
  toolNamed('pay', { input: z.array(z.object({ pin: z.string() })), secret: ['pin'] }),
  defineActorTool({
    name: 'consult',
    input: z.object({ what: z.string() }),
    agent: 'oracle',
    ask: ({ what }) => ({ key: what, event: { type: 'question' } }),
    timeoutMs: DAY_MS,
  }),
];

export const oracle = defineAgent({
  name: 'oracle',
  machine: createMachine({
    context: { questions: 0 },
    on: {
      question: { actions: assign({ questions: ({ context }) => context.questions + 1 }) },
      answer: { actions: reply(({ event }) => event.data) },
    },
  }),
});

function runBackwards() {
  let time = Date.now();
  Date.now = () => time--;
}

/** Once it is turned, its shard fires no timer, not even one with no delay. */
export const hourglass = defineAgent({
  name: 'hourglass',
  machine: createMachine({ on: { turn: { actions: runBackwards } } }),
});

const inputOf = (tool, what) => ({ login: { password: what }, pay: { input: [{ pin: what }] } })[tool] ?? { what };

/** "Please look:a charge:b" makes those calls. Any other message is answered at once. */
async function generate({ messages, services }) {
  await services.think(messages);
  const { text } = messages.findLast(({ role }) => role === 'user');
  const usage = { inputTokens: 10, outputTokens: 1 };
  if (text === 'Fail') throw new Error('out of order');
  if (!text.startsWith('Please ') || messages.at(-1).role === 'tool') return { text: `Done: ${text}`, usage };
  const toolCalls = Array.from(text.matchAll(/(\w+):(\S+)/g), ([, tool, what], at) => {
    return { id: `c${at}`, tool, input: inputOf(tool, what), engineData: { signature: at } };
  });
  return { toolCalls, usage, engineData: [{ type: 'reasoning', text: `They said: ${text}` }] };
}

/** Marks each result that it sees, so that one which it sees twice, or never, shows. */
function inspector(context, next) {
  context.state.steps = (context.state.steps ?? 0) + 1;
  for (const result of context.toolResults) if (!result.content.startsWith('{')) result.content += ' (seen)';
  return context.message.text === 'Forbidden' ? { status: 'blocked', code: 'RULE', text: 'No.' } : next();
}

const chatAgent = (name, maxMessages) =>
  defineChatAgent({ name, engine: { generate }, tools, middleware: [inspector], history: { maxMessages } });

export const assistant = chatAgent('assistant', 400);
export const brief = chatAgent('brief', 4);
