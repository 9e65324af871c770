// @module-tag slow
import { defineAgent, reply } from 'callboard';
import { conversationKey, createOrchestrator, defineActorTool, defineChatAgent } from 'callboard/llm';
import { everyCrashPoint } from 'callboard/testing';
import { expect, it } from 'vitest';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';
import { call, policy, unlock } from './support.js';

const counter = defineAgent({
  name: 'counter',
  machine: createMachine({
    context: { count: 0 },
    on: { add: { actions: [assign({ count: ({ context }) => context.count + 1 }), reply(({ context }) => context)] } },
  }),
});

const add = defineActorTool({
  name: 'add',
  input: z.object({}),
  agent: 'counter',
  ask: () => ({ key: 'c', event: { type: 'add' } }),
});

const engine = {
  generate: async ({ messages }) =>
    messages.length === 1
      ? { toolCalls: [call('door.unlock', { door: '7' }), call('add', {})] }
      : {
          text: messages
            .slice(2)
            .map(({ content }) => content)
            .join(' '),
        },
};

const agents = [counter, defineChatAgent({ name: 'assistant', engine, tools: [unlock, add] })];

it('answers once, and repeats no tool and no finished step, wherever the process is killed', async () => {
  const key = conversationKey({});
  const points = await everyCrashPoint({ agents, policy, logger: false, workers: 1, partitions: 1 }, async (system) => {
    await system.send('assistant', key, { type: 'conversation.message', data: { id: 'm', text: 'go' } });
    const [approval, ...others] = await system.approvals.list();
    await system.approvals.decide(approval.id, { approve: true, by: 'guard' });
    await system.idle();

    const { replies } = await createOrchestrator(system, 'assistant').transcript({});
    const text = expect.stringMatching(/^({"unlocked":"7"}|.*"OUTCOME_UNKNOWN".*) {"count":1}$/);
    expect([others, replies]).toMatchObject([[], [{ status: 'answered', steps: 2, text }]]);
    expect(system.calls.filter(({ tool }) => tool === 'door.unlock').length).toBeLessThan(2);
    // A step runs again only if the crash came before its result was committed, and then under the same id.
    const steps = system.calls.filter(({ tool }) => tool === 'assistant.model');
    expect([new Set(steps.map(({ callId }) => callId)).size, steps.length <= 3]).toEqual([2, true]);
  });
  expect(points.length).toBeGreaterThan(20);
});
