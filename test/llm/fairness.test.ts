import { defineChatAgent, defineModelTool } from 'callboard/llm';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { call, chatSystem, eventually, hangs, scripted } from './support.js';

const HOUR = 3_600_000;
const costing = (inputTokens, outputTokens) => ({ text: 'ok', usage: { inputTokens, outputTokens } });

it('answers one caller while another has 270 conversations that hang', { tags: 'slow' }, async () => {
  const engine = scripted((request) => (request.messages[0].text === 'slow' ? hangs(request) : 'Hello.'));
  const { chat } = await chatSystem({ engine }, { toolWaitMs: 1 });
  await Promise.all(
    Array.from({ length: 270 }, (_, at) => chat.submit({ caller: 'ana', conversation: `${at}`, text: 'slow' })),
  );
  expect([(await chat.handle({ caller: 'bob', text: 'hi' })).text, engine.requests.length]).toEqual(['Hello.', 65]);
});

describe('a quota', () => {
  it("counts a caller's messages over conversations and restarts, until its period ends", async () => {
    const engine = scripted('ok');
    const { system, chat } = await chatSystem({ engine, quota: { messages: 2, perMs: HOUR } });
    const send = async (caller, conversation) => (await chat.handle({ caller, conversation, text: 'hi' })).code ?? 'ok';
    const codes = [await send('ana', 'a'), await send('ana', 'b')];
    await system.restart();
    codes.push(await send('ana', 'c'), await send('bob', 'a'));
    await system.advance(HOUR);
    expect([...codes, await send('ana', 'c')]).toEqual(['ok', 'ok', 'QUOTA_EXCEEDED', 'ok', 'ok']);
    expect(engine.requests).toHaveLength(4);
  });

  it('counts the tokens that were really used, and lets a message spend no more than is left', async () => {
    const engine = scripted(costing(300, 100));
    const { chat } = await chatSystem({
      engine,
      quota: (caller) => (caller === 'vip' ? undefined : { tokens: 1000, perMs: HOUR }),
    });
    const replies = [];
    for (let at = 0; at < 4; at++) replies.push(await chat.handle({ text: 'hi' }));
    expect(replies.at(-1)).toMatchObject({
      status: 'blocked',
      code: 'QUOTA_EXCEEDED',
      text: expect.stringContaining('limit'),
    });
    expect(engine.requests.map(({ maxOutputTokens }) => maxOutputTokens)).toEqual([1000, 600, 200]);
    for (let at = 0; at < 4; at++) expect((await chat.handle({ caller: 'vip', text: 'hi' })).status).toBe('answered');
  });

  it('is not got round by many messages at once, nor by cancelling or deleting them', async () => {
    const engine = scripted(hangs);
    const { chat } = await chatSystem({ engine, quota: { tokens: 10_000, perMs: HOUR } });
    const all = Array.from({ length: 20 }, (_, at) => ({ conversation: `${at}` }));
    await Promise.all(all.map((address) => chat.submit({ ...address, text: 'hi' })));
    await eventually(() => expect(engine.requests).toHaveLength(3));
    for (const address of all) await chat.delete(address);
    expect([(await chat.handle({ text: 'hi' })).code, engine.requests.length]).toEqual(['QUOTA_EXCEEDED', 3]);
  });

  it('holds for many long messages at once', async () => {
    const engine = scripted({ ...costing(900, 100), toolCalls: [call('note.read', { note: 'a' })] });
    const { chat } = await chatSystem({
      engine,
      budget: { maxOutputTokens: 1000 },
      quota: { tokens: 50_000, perMs: HOUR },
    });
    await Promise.all(Array.from({ length: 40 }, (_, at) => chat.handle({ conversation: `${at}`, text: 'hi' })));
    expect(engine.requests.length).toBeGreaterThan(39);
    expect(engine.requests.length).toBeLessThan(52);
  });

  it('is charged for a response that is too large to keep', async () => {
    const engine = scripted({ ...costing(900, 100), text: 'x'.repeat(100_000) });
    const { chat } = await chatSystem({
      engine,
      budget: { maxOutputTokens: 10 },
      quota: { tokens: 2000, perMs: HOUR },
    });
    const replies = [];
    for (let at = 0; at < 3; at++) replies.push(await chat.handle({ text: 'hi' }));
    expect(replies).toMatchObject([
      { status: 'failed', usage: { inputTokens: 900 } },
      { status: 'failed' },
      { code: 'QUOTA_EXCEEDED' },
    ]);
  });

  it('is charged for what a tool spends on a model of its own', async () => {
    const own = scripted({ ...costing(900, 100), text: '{"topic":"a"}' });
    const output = z.object({ topic: z.string() });
    const tools = [defineModelTool({ name: 'classify', input: z.object({}), output, engine: own })];
    const engine = scripted({ ...costing(9, 1), toolCalls: [call('classify', {})] }, costing(9, 1));
    const { chat } = await chatSystem({ engine, tools, quota: { tokens: 1020, perMs: HOUR } });
    expect((await chat.handle({ text: 'hi' })).usage).toEqual({ inputTokens: 918, outputTokens: 102 });
    expect((await chat.handle({ text: 'hi' })).code).toBe('QUOTA_EXCEEDED');
  });

  it('ends a message whose steps use it up', async () => {
    const engine = scripted({ ...costing(400, 100), toolCalls: [call('note.read', { note: 'a' })] });
    const { chat } = await chatSystem({ engine, quota: { tokens: 1000, perMs: HOUR } });
    expect(await chat.handle({ text: 'hi' })).toMatchObject({ code: 'QUOTA_EXCEEDED', steps: 2 });
  });

  const reading = [call('note.read', { note: 'a' })];
  it.each([
    ['the model', {}],
    ['the model, with no handling of exceptions', { exceptions: false }],
    ['the model, in its last step', { budget: { maxSteps: 1, maxTokens: 100 } }],
    [
      'middleware',
      {
        engine: scripted(costing(150, 5)),
        middleware: [async (_, next) => ({ ...(await next()), toolCalls: reading })],
      },
    ],
  ])('blocks a message whose step uses it up, and runs no call of %s', async (_, more) => {
    const engine = scripted({ ...costing(150, 5), toolCalls: reading });
    const settings = { engine, quota: { tokens: 100, perMs: HOUR }, notices: { quota: 'No more.' }, ...more };
    const { chat, ran } = await chatSystem(settings);
    const blocked = { status: 'blocked', code: 'QUOTA_EXCEEDED', text: 'No more.', usage: { inputTokens: 150 } };
    expect(await chat.handle({ text: 'hi' })).toMatchObject(blocked);
    expect([ran('note.read'), (await chat.transcript({})).history[0]]).toEqual([[], { role: 'user', text: 'hi' }]);
  });

  it('leaves a message to fail by its budget while it has tokens left', async () => {
    const engine = scripted({ ...costing(150, 5), toolCalls: reading });
    const { chat } = await chatSystem({ engine, budget: { maxTokens: 100 }, quota: { tokens: 1000, perMs: HOUR } });
    expect(await chat.handle({ text: 'hi' })).toMatchObject({ status: 'failed', code: 'BUDGET_EXCEEDED' });
  });

  it.each([
    [{ perMs: HOUR }, '`messages`, `tokens` or both'],
    [{ messages: 1 }, 'perMs'],
  ])('is checked at load (%#)', (quota, problem) => {
    expect(() => defineChatAgent({ name: 'a', engine: scripted(), quota })).toThrow(problem);
  });
});
