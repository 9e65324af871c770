import { createOpenAI } from '@ai-sdk/openai';
import { defineAgent } from 'callboard';
import { defineDecision, defineModelTool } from 'callboard/llm';
import { createTestSystem } from 'callboard/testing';
import { expect, it, onTestFinished } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { calls, says, startOpenAiServer } from './openai-server.js';

it("classifies and decides through OpenAI's provider package", async () => {
  const server = await startOpenAiServer();
  onTestFinished(server.close);
  const model = createOpenAI({ baseURL: server.url, apiKey: 'none' }).chat('local');
  const output = z.object({ topic: z.enum(['billing', 'outage']), note: z.string().optional() });
  const classify = defineModelTool({ name: 'classify', model, input: z.string(), output });
  const events = { 'ticket.refund': { description: 'Pay back.', data: z.object({ euros: z.number() }) } };
  const route = defineDecision({ name: 'route', model, events });
  const machine = setup({ actors: { classify, route } }).createMachine({
    initial: 'classifying',
    states: {
      classifying: {
        invoke: {
          src: 'classify',
          input: 'Charged twice.',
          onDone: { target: 'deciding', actions: assign(({ event }) => event.output) },
        },
      },
      deciding: {
        invoke: { src: 'route' },
        on: { 'ticket.refund': { target: 'refunded', actions: assign(({ event }) => event.data) } },
      },
      refunded: {},
    },
  });
  server.play(
    says('{"topic":'),
    says('{"topic":"billing"}'),
    says('I would refund it.'),
    calls(['ticket_refund', '{"reason":']),
    calls(['ticket_refund', { reason: 'Paid twice.', data: { euros: 40 } }]),
  );
  const agents = [defineAgent({ name: 'ticket', machine })];
  const system = await createTestSystem({ agents, policy: () => ({ effect: 'allow' }), toolWaitMs: 30_000 });
  onTestFinished(() => system.stop());
  await system.send('ticket', 't', { type: 'opened' });

  expect(await system.inspect('ticket', 't')).toMatchObject({
    value: 'refunded',
    context: { topic: 'billing', euros: 40 },
  });
  expect(server.requests[0].response_format).toMatchObject({
    json_schema: { strict: false, schema: { required: ['topic'], additionalProperties: false } },
  });
  expect(server.requests[2]).toMatchObject({
    tool_choice: 'required',
    tools: [{ function: { name: 'ticket_refund' } }],
  });
});
