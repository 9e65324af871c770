import { defineAgent, defineTool } from 'callboard';
import { conversationKey, createOrchestrator, defineActorTool, defineAgentTool, defineChatAgent } from 'callboard/llm';
import { createTestSystem, everyCrashPoint, explore } from 'callboard/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { call, eventually, hangs, policy, scripted, unlock } from './support.js';

const usage = { inputTokens: 100, outputTokens: 10 };
/** Makes one call, and then answers with its result. */
const relaying = (tool, input) => ({
  generate: async ({ messages }) =>
    messages.at(-1).role === 'user'
      ? { toolCalls: [call(tool, input, 'c')], usage }
      : { text: `<${messages.at(-1).content}>`, usage },
});
const askDoors = defineAgentTool({ name: 'ask.doors', agent: 'doors' });
const pair = (engine = relaying('door.unlock', { door: '7' }), tool = askDoors) => [
  defineChatAgent({ name: 'front', engine: relaying('ask.doors', { task: 'Open 7' }), tools: [tool] }),
  defineChatAgent({ name: 'doors', engine, tools: [unlock], channels: [] }),
];

async function start(agents, options = {}) {
  const system = await createTestSystem({ agents, policy, logger: false, toolWaitMs: 10, ...options });
  onTestFinished(() => system.stop({ timeoutMs: 0 }));
  const chat = createOrchestrator(system, 'front');
  const message = { caller: 'ana', id: 'm' };
  await chat.submit({ ...message, text: 'Let me in' });
  const until = (status) => chat.reply(message, { waitMs: 50_000, until: (reply) => reply.status === status });
  return { system, chat, until };
}

describe('a sub-agent', () => {
  it('works for the caller, and its approvals, answer and usage come up', async () => {
    const { system, until } = await start(pair());
    const { approvals } = await until('waiting');
    expect([approvals, await system.approvals.list()]).toMatchObject([
      [{ tool: 'door.unlock', input: expect.not.objectContaining({ door: '7' }) }],
      [{ agent: 'doors', caller: 'ana', input: { door: '7' } }],
    ]);
    await system.restart();
    await system.approvals.decide(approvals[0].id, { approve: true, by: 'guard' });
    expect(await until('answered')).toMatchObject({
      text: '<<{"unlocked":"7"}>>',
      usage: { inputTokens: 400, outputTokens: 40 },
    });
    expect(await system.actors({ agent: 'doors' })).toEqual([]);
  });

  it('asks the caller for a confirmation, who can write again meanwhile', async () => {
    const confirming = ({ tool }) =>
      tool === 'door.unlock' ? { effect: 'require_approval', approver: 'caller' } : { effect: 'allow' };
    const { chat, until } = await start(pair(), { policy: confirming });
    const [{ id }] = (await until('waiting')).approvals;
    await chat.submit({ caller: 'ana', id: 'n', text: 'Hello?' });
    await chat.reply({ caller: 'ana', id: 'n' }, { waitMs: 50_000, until: ({ status }) => status === 'waiting' });
    await chat.confirm({ caller: 'ana', id, approve: false, reason: 'wrong door' });
    expect((await until('answered')).text).toContain('wrong door');
  });

  it.each(['cancel', 'delete'])("is stopped by its parent's %s, with its approval", async (method) => {
    const { system, chat, until } = await start(pair());
    await until('waiting');
    await chat[method]({ caller: 'ana' });
    await system.idle();
    expect([await system.approvals.list(), await system.actors({ agent: 'doors' })]).toEqual([[], []]);
  });

  it("is stopped by its parent's purge", async () => {
    const { system, until } = await start(pair());
    await until('waiting');
    await system.purge('front', conversationKey({ caller: 'ana' }));
    await system.idle();
    expect([await system.approvals.list(), await system.actors()]).toEqual([[], []]);
  });

  it('is cancelled though a deploy has taken it away, and does not act when it is back', async () => {
    const { system, chat, until } = await start(pair());
    await until('waiting');
    await system.restart({ agents: [defineChatAgent({ name: 'front', engine: scripted('ok') })] });
    await chat.cancel({ caller: 'ana' });
    expect((await chat.handle({ caller: 'ana', text: 'Hello?' })).text).toBe('ok');
    await system.restart({ agents: pair() });
    await system.idle();
    expect([await system.approvals.list(), await system.actors({ agent: 'doors' })]).toEqual([[], []]);
  });

  it('takes its secret arguments out of its parent and the audit trail', async () => {
    const pay = defineTool({
      name: 'pay',
      input: z.object({ pin: z.string() }),
      secret: ['pin'],
      run: ({ pin }) => `paid with ${pin}`,
    });
    const payer = defineChatAgent({ name: 'payer', engine: relaying('pay', { pin: 'Tr0ub4dor' }), tools: [pay] });
    const tools = [defineAgentTool({ name: 'ask', agent: payer })];
    const { system, until } = await start([
      payer,
      defineChatAgent({ name: 'front', engine: relaying('ask', { task: 'Use Tr0ub4dor' }), tools }),
    ]);
    await until('answered');
    const stored = JSON.stringify([
      await system.attachments('front', conversationKey({ caller: 'ana' })),
      await system.audit.list(),
    ]);
    expect([stored.includes('Tr0ub4dor'), stored.includes('Use [redacted]')]).toEqual([false, true]);
  });

  it.each([[{ budget: { maxTokens: 10_000 } }], [{ quota: { tokens: 10_000, perMs: 60_000 } }]])(
    'and its siblings spend no more together than %j',
    async (limit) => {
      const eight = Array.from({ length: 8 }, (_, at) => call('again', { task: `${at}` }));
      const engine = scripted({ toolCalls: eight, usage: { inputTokens: 900, outputTokens: 100 } });
      const tools = [defineAgentTool({ name: 'again', agent: 'front' })];
      const { until } = await start([
        defineChatAgent({ name: 'front', engine, tools, instructions: 'x'.repeat(3000), ...limit }),
      ]);
      expect((await until('failed')).usage.inputTokens).toBe(900 * engine.requests.length);
      expect(engine.requests.length).toBeLessThan(12);
    },
  );

  it('is stopped when its time is up', async () => {
    const engine = scripted(hangs);
    const { system, until } = await start(
      pair(engine, defineAgentTool({ name: 'ask.doors', agent: 'doors', timeoutMs: 5000 })),
    );
    await eventually(() => expect(engine.requests).toHaveLength(1));
    await system.advance(5000);
    expect([(await until('answered')).text, engine.requests[0].signal.aborted]).toEqual([
      expect.stringContaining('TIMEOUT'),
      true,
    ]);
  });

  it('that fails is a failed call, and not an answer', async () => {
    const { until } = await start(pair({ generate: () => Promise.reject(new Error('down')) }));
    expect((await until('answered')).text).toContain('"error":true');
  });

  it('that fails after a call may have acted, which the model is told', async () => {
    const engine = scripted([call('door.unlock', { door: '7' })], () => Promise.reject(new Error('down')));
    const { until } = await start(pair(engine), { policy: () => ({ effect: 'allow' }) });
    expect((await until('answered')).text).toContain('OUTCOME_UNKNOWN');
  });

  it('may ask itself, three deep', async () => {
    const again = defineAgentTool({ name: 'again', agent: 'front' });
    const { until } = await start([
      defineChatAgent({ name: 'front', engine: relaying('again', { task: 'go' }), tools: [again] }),
    ]);
    expect((await until('answered')).text).toMatch(/^<<<<\{.*at most 3 deep.*\}>>>>$/);
  });

  it('answers once wherever the process is killed', { tags: 'slow' }, async () => {
    const options = { agents: pair(), policy: () => ({ effect: 'allow' }), logger: false, workers: 1, partitions: 1 };
    await everyCrashPoint(options, async (system) => {
      await system.send('front', conversationKey({}), { type: 'conversation.message', data: { id: 'm', text: 'go' } });
      await system.idle();
      const reply = await createOrchestrator(system, 'front').reply({ id: 'm' });
      expect(reply).toMatchObject({ status: 'answered', usage: { inputTokens: 400 } });
      expect(system.calls.filter(({ tool }) => tool === 'door.unlock').length).toBeLessThan(2);
    });
  });
});

it('refuses at load an actor tool that asks a chat agent, and an agent tool that asks another kind', async () => {
  const ask = () => ({ key: 'a', event: { type: 'conversation.message', data: { text: 'hi' } } });
  const asActor = defineActorTool({ name: 'ask.doors', input: z.object({}), agent: 'doors', ask });
  await expect(createTestSystem({ agents: pair(undefined, asActor), policy })).rejects.toThrow('Use defineAgentTool');
  const plain = defineAgent({ name: 'doors', machine: createMachine({}) });
  await expect(createTestSystem({ agents: [pair()[0], plain], policy })).rejects.toThrow('Use defineActorTool');
});

it('is explored with the events that people send it, and none of its own', { tags: 'slow' }, async () => {
  const agents = [defineChatAgent({ name: 'echo', engine: scripted('ok') })];
  const { events } = await explore(() => ({ agents, policy }), { runs: 20 });
  expect(events['conversation.message']!.taken).toBeGreaterThan(0);
  expect(events).not.toHaveProperty(['conversation.delegate']);
  const internal = explore(() => ({ agents, policy, events: { 'conversation.delegate': 1 } }));
  await expect(internal).rejects.toThrow('conversation.delegate');
});
