import { defineAgent } from 'callboard';
import { defineModelTool } from 'callboard/llm';
import { createTestSystem, everyCrashPoint } from 'callboard/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { call, chatSystem, hangs, keptLogger, scripted } from './support.js';

const TEXT = 'I was charged twice for my subscription in March';
const GOOD = '{"topic":"billing"}';
const allow = () => ({ effect: 'allow' });

const toolOf = (options) =>
  defineModelTool({
    name: 'classify',
    instructions: 'Classify the ticket.',
    input: z.object({ text: z.string() }),
    output: z.object({ topic: z.enum(['billing', 'outage']) }),
    ...options,
  });

const agentOf = (options) =>
  defineAgent({
    name: 'ticket',
    machine: setup({ actors: { classify: toolOf(options) } }).createMachine({
      context: { results: [] },
      initial: 'idle',
      states: {
        idle: { on: { opened: 'asking' } },
        asking: {
          invoke: {
            src: 'classify',
            input: { text: TEXT },
            onDone: {
              target: 'idle',
              actions: assign({ results: ({ context, event }) => [...context.results, event.output] }),
            },
            onError: { target: 'idle', actions: assign({ error: ({ event }) => event.error }) },
          },
        },
      },
    }),
  });

async function opened(options, settings = {}) {
  const logger = keptLogger();
  const system = await createTestSystem({ agents: [agentOf(options)], policy: allow, logger, ...settings });
  onTestFinished(() => system.stop({ timeoutMs: 0 }));
  await system.send('ticket', 't', { type: 'opened' });
  const context = async () => (await system.inspect('ticket', 't')).context;
  return { system, logs: logger.lines, context, ...(await context()) };
}

const asked = (engine, index) => engine.requests[index].messages[0].text;

describe('a model tool', () => {
  it('gives the machine what the schema makes of the answer', async () => {
    const engine = scripted('{"tags":["a","b"],"due":"2030-02-01","extra":1}');
    const output = z.object({
      tags: z.array(z.enum(['a', 'b'])),
      note: z.string().optional(),
      rank: z.number().default(3),
      due: z.iso.date().transform((day) => new Date(day)),
    });
    const { results } = await opened({ engine, output, prompt: ({ text }) => `Ticket: ${text}` });
    expect(results).toEqual([{ tags: ['a', 'b'], rank: 3, due: new Date('2030-02-01') }]);
    expect(engine.requests).toMatchObject([
      {
        instructions: expect.stringMatching(/^Classify the ticket\.\n\n.*"tags"/s),
        messages: [{ role: 'user', text: `Ticket: ${TEXT}` }],
        tools: [],
        outputSchema: { type: 'object', required: ['tags', 'due'], properties: { due: { type: 'string' } } },
      },
    ]);
  });

  it.each([
    [z.enum(['yes', 'no']), 'yes', 'yes'],
    [z.array(z.number()), [1, 2], [1, 2]],
    [z.string().transform(Number), '4', 4],
    [z.boolean().nullable(), null, null],
  ])('asks for an object even if the output is none: %#', async (output, value, result) => {
    const engine = scripted(JSON.stringify({ value }));
    expect((await opened({ engine, output })).results).toEqual([result]);
    expect(engine.requests[0].outputSchema).toMatchObject({ type: 'object', required: ['value'] });
  });

  it('closes the objects of the schema, but not its records', async () => {
    const engine = scripted('{"counts":{"a":1}}');
    await opened({ engine, output: z.object({ counts: z.record(z.string(), z.number()) }) });
    expect(engine.requests[0].outputSchema).toMatchObject({
      additionalProperties: false,
      properties: { counts: { additionalProperties: { type: 'number' } } },
    });
  });

  it('takes JSON in a Markdown fence', async () => {
    expect((await opened({ engine: scripted(`\`\`\`json\n${GOOD}\n\`\`\`\n`) })).results).toHaveLength(1);
  });

  it.each([
    ['is not JSON', 'billing, I think', /billing, I think\n.*not JSON/],
    ['is empty', {}, /\(nothing\)/],
    ['is outside the schema', '{"topic":"other"}', /topic: .*"billing"\|"outage"/],
    ['was cut, although it is valid', { text: GOOD, cut: 'length' }, /must be shorter/],
  ])('tells the model of an answer that %s, and asks again', async (_what, first, told) => {
    const engine = scripted(first, GOOD);
    const { results, system } = await opened({ engine });
    expect(results).toEqual([{ topic: 'billing' }]);
    expect(asked(engine, 1)).toMatch(told);
    expect(asked(engine, 1)).toContain(TEXT);
    expect(system.calls).toHaveLength(1);
  });

  it("tells the model a refinement's message", async () => {
    const engine = scripted('{"from":2,"to":1}', '{"from":1,"to":2}');
    const output = z
      .object({ from: z.number(), to: z.number() })
      .refine(async (v) => v.from < v.to, 'it runs backwards');
    expect((await opened({ engine, output })).results).toEqual([{ from: 1, to: 2 }]);
    expect(asked(engine, 1)).toContain('it runs backwards');
  });

  it('fails with BUDGET_EXCEEDED and the last problem after maxSteps', async () => {
    const engine = scripted('no');
    const { error } = await opened({ engine, budget: { maxSteps: 2 } });
    expect(error).toMatchObject({ code: 'TOOL_EXCEPTION', tool: 'classify', cause: { code: 'BUDGET_EXCEEDED' } });
    expect(error.message).toMatch(/2 steps \(maxSteps\).*not JSON/);
    expect(engine.requests).toHaveLength(2);
  });

  it('lets the model write only what is left of maxTokens', async () => {
    const engine = scripted({ text: 'no', usage: { inputTokens: 50, outputTokens: 20 } });
    const { error } = await opened({ engine, budget: { maxSteps: 9, maxTokens: 100, maxOutputTokens: 40 } });
    expect(engine.requests.map(({ maxOutputTokens }) => maxOutputTokens)).toEqual([40, 30]);
    expect(error.message).toContain('100 tokens (maxTokens)');
  });

  it.each([
    [undefined, 'MODEL_FAILED'],
    ['CONTEXT_TOO_LONG', 'CONTEXT_TOO_LONG'],
  ])("keeps the prompt out of the log when the engine's error quotes it: %s", async (code, expected) => {
    const engine = scripted((request) => {
      throw Object.assign(new Error(`400 for ${JSON.stringify(request.messages)}`), { code, request });
    });
    const { error, logs } = await opened({ engine });
    expect(error.cause.code).toBe(expected);
    expect(error.message).toContain('400 for');
    expect(JSON.stringify([error, logs])).not.toContain('charged twice');
    expect(engine.requests).toHaveLength(1);
  });

  it('keeps a secret field out of the audit trail', async () => {
    const { system } = await opened({ engine: scripted(GOOD), secret: ['text'] });
    expect(JSON.stringify(await system.audit.list())).not.toContain('charged twice');
  });

  it('aborts the request at timeoutMs', async () => {
    const engine = scripted(hangs);
    const { system, context } = await opened({ engine, timeoutMs: 5000 }, { toolWaitMs: 50 });
    await system.advance(5000);
    expect((await context()).error.code).toBe('TIMEOUT');
    expect(engine.requests[0].signal.aborted).toBe(true);
  });

  it('asks no model if the policy denies the call', async () => {
    const engine = scripted(GOOD);
    expect((await opened({ engine }, { policy: () => ({ effect: 'deny' }) })).error.code).toBe('DENIED');
    expect(engine.requests).toEqual([]);
  });

  it('asks no model in shadow mode, and succeeds with no output', async () => {
    const engine = scripted(GOOD);
    expect((await opened({ engine }, { shadow: true })).results).toEqual([undefined]);
    expect(engine.requests).toEqual([]);
  });

  it('asks again after a restart in mid-call', async () => {
    const { system, context } = await opened({ engine: scripted(hangs, GOOD) }, { toolWaitMs: 50 });
    await system.restart();
    expect((await context()).results).toEqual([{ topic: 'billing' }]);
  });

  it('gives the machine one result wherever the process is killed', async () => {
    await everyCrashPoint({ agents: [agentOf({ engine: scripted(GOOD) })], policy: allow }, async (system) => {
      await system.send('ticket', 't', { type: 'opened' });
      expect((await system.inspect('ticket', 't')).context).toEqual({ results: [{ topic: 'billing' }] });
    });
  });

  it("serves as one of a chat agent's tools", { tags: 'slow' }, async () => {
    const engine = scripted([call('classify', { text: TEXT })], 'It is about billing.');
    const { chat } = await chatSystem({ engine, tools: [toolOf({ engine: scripted(GOOD) })] }, { toolWaitMs: 1000 });
    expect(await chat.handle({ text: 'What is this about?' })).toMatchObject({ status: 'answered' });
    expect(engine.results()).toEqual([{ topic: 'billing' }]);
  });

  it.each([
    [{ engine: undefined }, /either `model` or `engine`/],
    [{ output: undefined }, /output/],
    [{ budget: { maxSteps: 0 } }, /budget.*maxSteps/],
    [{ isolated: true }, /isolated/],
    [{ secret: ['pin'] }, /"pin"/],
  ])('refuses the options %j', (options, message) => {
    expect(() => toolOf({ engine: scripted(GOOD), ...options })).toThrow(message);
  });
});
