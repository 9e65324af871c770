import { defineTool } from 'callboard';
import { conversationKey, createOrchestrator, defineChatAgent } from 'callboard/llm';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { call, chatSystem, eventually, hangs, scripted, unlock } from './support.js';

const approve = (system, { id }, approve = true) => system.approvals.decide(id, { approve, by: 'guard' });
const twoDoors = [call('door.unlock', { door: '7' }), call('door.unlock', { door: '8' })];
const KEY = conversationKey({});

describe('a conversation', () => {
  it('is deleted after 30 days without a message, unless it is to be kept', async () => {
    const DAY = 24 * 3_600_000;
    const { system, chat } = await chatSystem({ engine: scripted('ok') });
    for (const text of ['one', 'two']) {
      await chat.handle({ text });
      await system.advance(29 * DAY);
    }
    expect((await chat.transcript({})).history).toHaveLength(4);
    await system.restart();
    await system.advance(DAY);
    expect(await system.inspect('assistant', KEY)).toBeUndefined();
    await chat.handle({ text: 'three' });
    expect((await chat.transcript({})).history).toHaveLength(2);

    const kept = await chatSystem({ engine: scripted('ok'), forgetAfterMs: Infinity });
    await kept.chat.handle({ text: 'one' });
    await kept.system.advance(800 * DAY);
    expect((await kept.chat.transcript({})).history).toHaveLength(2);
  });

  it.each([
    [Infinity, 2],
    [Infinity, 800],
    [60_000, 800],
  ])('is deleted once it is no longer to be kept (begun with %d ms, kept for %d days)', async (first, days) => {
    const DAY = 24 * 3_600_000;
    const engine = scripted('ok');
    const { system, chat } = await chatSystem({ engine, forgetAfterMs: first });
    const deploy = (forgetAfterMs) =>
      system.restart({ agents: [defineChatAgent({ name: 'assistant', engine, forgetAfterMs })] });
    await chat.handle({ text: 'one' });
    await deploy(Infinity);
    await system.advance(days * DAY);
    await deploy(DAY);
    await system.advance(DAY - 1);
    expect((await chat.transcript({})).history).toHaveLength(2);
    await system.advance(1);
    expect(await system.inspect('assistant', KEY)).toBeUndefined();
  });

  it('remembers its own history and no other', async () => {
    const engine = scripted('one', 'two', 'three');
    const { chat } = await chatSystem({ engine, instructions: 'Be brief.' });
    expect(await chat.handle({ id: 'a', text: 'first' })).toMatchObject({
      id: 'a',
      status: 'answered',
      done: true,
      text: 'one',
      steps: 1,
    });
    await chat.handle({ text: 'second' });
    await chat.handle({ text: 'other', caller: 'ben' });
    expect(engine.requests.map(({ messages }) => messages.map(({ text }) => text))).toEqual([
      ['first'],
      ['first', 'one', 'second'],
      ['other'],
    ]);
    expect(engine.requests[0].instructions).toBe('Be brief.');
  });

  it.each(['x'.repeat(1024), ' '])('answers a caller with an odd name (%#)', async (caller) => {
    const { chat } = await chatSystem({ engine: scripted('ok') });
    expect((await chat.handle({ caller, text: 'hi' })).text).toBe('ok');
    await chat.delete({ caller });
  });

  it('keeps callers apart whatever their names hold', () => {
    const keys = [
      ['a/b', 'c'],
      ['a', 'b/c'],
      ['a%2Fb', 'c'],
    ].map(([caller, conversation]) => conversationKey({ caller, conversation }));
    expect(new Set(keys).size).toBe(3);
  });

  it('runs only the approved one of two waiting calls, at once and once, and does not ask the model again', async () => {
    const engine = scripted(twoDoors, 'Door 8 is open.');
    const { system, chat, waiting, done, ran } = await chatSystem({ engine });
    await chat.submit({ id: 'm', text: 'Open 7 and 8' });
    const [seven, eight] = (await waiting('m', 2)).approvals.sort((a, b) => a.input.door - b.input.door);
    await system.restart();
    await approve(system, eight);
    await eventually(async () => expect((await chat.reply({ id: 'm' })).approvals).toEqual([seven]));
    expect(ran('door.unlock')).toEqual([{ door: '8' }]);
    await system.restart();
    expect(engine.requests).toHaveLength(1);

    await approve(system, seven, false);
    expect((await done('m')).text).toBe('Door 8 is open.');
    expect(ran('door.unlock')).toEqual([{ door: '8' }]);
    expect(engine.results()).toEqual([
      { error: true, errorCode: 'REJECTED', message: 'the call was not approved', tool: 'door.unlock' },
      { unlocked: '8' },
    ]);
  });

  it('gives the model one shape for an exception, a denial and a tool that it may not name', async () => {
    const engine = scripted(
      [
        call('note.read', { note: 'x' }),
        call('door.unlock', { door: 'vault' }),
        call('assistant.model', {}),
        call('door.unlock', { door: 7 }),
      ],
      'No.',
    );
    const tools = { 'note.read': () => Promise.reject(new Error('the disk is full')) };
    const { chat, ran } = await chatSystem({ engine }, { tools });
    await chat.handle({ text: 'go' });
    expect(engine.results()).toEqual([
      { error: true, errorCode: 'TOOL_EXCEPTION', message: 'the disk is full', tool: 'note.read' },
      { error: true, errorCode: 'DENIED', message: 'the call is not allowed', tool: 'door.unlock' },
      { error: true, errorCode: 'DENIED', message: 'there is no such tool', tool: 'assistant.model' },
      { error: true, errorCode: 'TOOL_EXCEPTION', message: expect.stringContaining('input.door'), tool: 'door.unlock' },
    ]);
    expect(ran('assistant.model')).toHaveLength(2);
  });

  it('offers no tool that is switched off, and puts calls before the guards', async () => {
    const engine = scripted([call('note.read', { note: 'x' })], 'ok');
    const guards = [
      ({ tool }) => (tool === 'note.read' ? { effect: 'deny', publicReason: 'a drill is on' } : undefined),
    ];
    const { chat } = await chatSystem({ engine }, { disabledTools: ['door.unlock'], guards });
    await chat.handle({ text: 'go' });
    expect(engine.requests[0].tools.map(({ name }) => name)).toEqual(['note.read']);
    expect(engine.results()).toMatchObject([{ errorCode: 'DENIED', message: 'a drill is on' }]);
  });

  it('works through many calls, around one that waits, and refuses those past the limit', async () => {
    const notes = Array.from({ length: 33 }, (_, note) => call('note.read', { note: `${note}` }, 'same id'));
    const engine = scripted([twoDoors[0], ...notes], 'ok');
    const { system, chat, waiting, done, ran } = await chatSystem({ engine });
    await chat.submit({ id: 'm', text: 'go' });
    const { approvals } = await waiting('m');
    await eventually(() => expect(ran('note.read')).toHaveLength(31));
    await approve(system, approvals[0]);
    await done('m');
    expect(engine.results().map(({ unlocked, note, errorCode }) => unlocked ?? note ?? errorCode)).toEqual([
      '7',
      ...notes.slice(0, 31).map(({ input }) => input.note),
      'DENIED',
      'DENIED',
    ]);
    expect(new Set(engine.requests[1].messages.flatMap(({ callId }) => callId ?? [])).size).toBe(34);
  });

  it('wraps an input that is no object, and turns any output into text', async () => {
    const count = defineTool({
      name: 'count',
      input: z.string(),
      run: (word) => ({ word, n: 2n, at: new Date(0), seen: new Set([1]) }),
    });
    const engine = scripted([call('count', { input: 'hi' })], 'ok');
    await (await chatSystem({ engine, tools: [count] })).chat.handle({ text: 'go' });
    expect(engine.requests[0].tools[0].inputSchema).toMatchObject({
      type: 'object',
      properties: { input: { type: 'string' } },
    });
    expect(engine.results()).toEqual([{ word: 'hi', n: '2', at: '1970-01-01T00:00:00.000Z', seen: [1] }]);
  });

  it('says so when the policy does not let the model be asked', async () => {
    const engine = scripted('never');
    const { chat, logs } = await chatSystem({ engine }, { policy: () => ({ effect: 'deny' }) });
    expect(await chat.handle({ text: 'hello' })).toMatchObject({
      status: 'failed',
      code: 'DENIED',
      text: expect.stringContaining('Sorry'),
    });
    expect(engine.requests).toEqual([]);
    expect(JSON.stringify(logs)).toContain('assistant.model failed with DENIED');
  });

  it('asks no model in shadow mode', async () => {
    const { chat } = await chatSystem({ engine: scripted('never') }, { shadow: true });
    expect(await chat.handle({ text: 'hello' })).toMatchObject({ status: 'failed', code: 'SHADOWED' });
  });
});

describe('messages', () => {
  it('are answered in order', async () => {
    const engine = scripted([call('note.read', { note: 'a' })], ({ messages }) => `after ${messages.length}`);
    const { chat, done } = await chatSystem({ engine });
    const receipts = await Promise.all(['a', 'b'].map((id) => chat.submit({ id, text: id })));
    expect(receipts[1]).toEqual({ id: 'b', status: 'queued', done: false });
    expect([(await done('a')).text, (await done('b')).text]).toEqual(['after 3', 'after 5']);
  });

  it('are answered while an earlier one waits a day for approval, which then goes on', async () => {
    const engine = scripted([twoDoors[0]], 'At nine.', 'It is open.', 'Bye.');
    const policy = ({ tool }) => ({ effect: tool === 'door.unlock' ? 'require_approval' : 'allow', expiresInMs: 2e8 });
    const { system, chat, waiting, done, ran } = await chatSystem({ engine }, { policy });
    await chat.submit({ id: 'a', text: 'Open 7' });
    const { approvals } = await waiting('a');
    expect((await chat.handle({ id: 'b', text: 'When do you open?' })).text).toBe('At nine.');
    expect(engine.requests[1].messages[2].content).toContain('waits for approval. Do not make it again');
    await system.restart({ downtimeMs: 86_400_000 });
    await approve(system, approvals[0]);
    expect((await done('a')).text).toBe('It is open.');
    await chat.handle({ text: 'Thanks' });
    expect(engine.requests[3].messages.map(({ text, content }) => content ?? text)).toEqual([
      ...['When do you open?', 'At nine.'],
      ...['Open 7', '', '{"unlocked":"7"}', 'It is open.'],
      'Thanks',
    ]);
    expect(ran('door.unlock')).toHaveLength(1);
  });

  it('make their calls for their own caller, though a cancellation by nobody gave them their turn', async () => {
    const callers = [];
    const policy = ({ caller }) => callers.push(caller) && { effect: 'allow' };
    const { system, chat } = await chatSystem({ engine: scripted(hangs, 'ok') }, { policy });
    for (const id of ['a', 'b']) await chat.submit({ caller: 'ana', id, text: id });
    await system.send('assistant', conversationKey({ caller: 'ana' }), {
      type: 'conversation.cancel',
      data: { id: 'a' },
    });
    await chat.reply({ caller: 'ana', id: 'b' }, { waitMs: 50_000 });
    expect(callers).toEqual(['ana', 'ana']);
  });

  it('run once however often their id is sent again, also weeks later', async () => {
    const engine = scripted('x'.repeat(50_000));
    const { system, chat } = await chatSystem({ engine });
    const message = { id: 'once', text: 'hello' };
    const [first, second] = await Promise.all([chat.handle(message), chat.handle(message)]);
    await system.restart({ downtimeMs: 29 * 86_400_000 });
    expect([second, await chat.handle(message)]).toEqual([first, first]);
    await expect(chat.handle({ id: 'once', text: 'another' })).rejects.toMatchObject({ code: 'CONFLICT' });
    expect(engine.requests).toHaveLength(1);
    for (const text of ['and', 'much', 'later']) await chat.handle({ text });
    expect(await chat.handle(message)).toEqual(first);
  });

  it('go on after a crash in the middle of a step, with no finished step or tool repeated', async () => {
    const engine = scripted([call('note.read', { note: 'a' })], () => new Promise(() => {}), 'done');
    const { system, chat, done, ran } = await chatSystem({ engine });
    await chat.submit({ id: 'm', text: 'go' });
    await eventually(() => expect(engine.requests).toHaveLength(2));
    await system.restart();
    expect(await done('m')).toMatchObject({ text: 'done', steps: 2 });
    expect(engine.requests.map(({ messages }) => messages.length)).toEqual([1, 3, 3]);
    expect(ran('note.read')).toHaveLength(1);
  });

  it('are not acted on after a long outage', async () => {
    const engine = scripted(() => new Promise(() => {}), 'late');
    const { system, chat, done } = await chatSystem({ engine });
    for (const id of ['a', 'b']) await chat.submit({ id, text: 'Open 7' });
    await eventually(() => expect(engine.requests).toHaveLength(1));
    await system.restart({ downtimeMs: 10 * 3_600_000 });
    expect([await done('a'), await done('b')]).toMatchObject([
      { status: 'failed' },
      { status: 'failed', code: 'EXPIRED' },
    ]);
    expect(engine.requests).toHaveLength(1);
  });

  it('are refused while the queue is full, and can be sent again', async () => {
    const { chat } = await chatSystem({ engine: scripted(hangs) });
    for (let id = 0; id <= 32; id++) await chat.submit({ id: `${id}`, text: 'hi' });
    await expect(chat.submit({ id: 'late', text: 'hi' })).rejects.toMatchObject({ code: 'BUSY' });
    await chat.cancel({ id: '5' });
    expect((await chat.submit({ id: 'late', text: 'hi' })).status).toBe('queued');
    await chat.cancel({});
  });

  it('are checked before anything is stored', async () => {
    const { system, chat } = await chatSystem({ engine: scripted('ok') });
    await expect(chat.handle({ text: ' \n' })).rejects.toThrow('text: is empty');
    await expect(chat.handle({ text: 'é'.repeat(20_000) })).rejects.toThrow('limit of 32768 bytes');
    await expect(chat.handle({ text: 'hi', conversationId: 'x' })).rejects.toThrow('conversationId');
    await expect(chat.reply({ id: 'nope' })).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expect(createOrchestrator(system, 'door').handle({ text: 'hi' })).rejects.toThrow(
      'The chat agents are assistant',
    );
    await chat.cancel({});
    expect([await system.actors(), await system.deadLetters.list()]).toEqual([[], []]);
  });
});

describe('cancellation', () => {
  it("aborts the model's request, rejects, and is no failure", async () => {
    const engine = scripted(hangs, 'fine');
    const { chat, logs } = await chatSystem({ engine });
    const abort = new AbortController();
    const handled = chat.handle({ id: 'm', text: 'slow' }, { signal: abort.signal });
    await eventually(() => expect(engine.requests).toHaveLength(1));
    abort.abort(new Error('enough'));
    await expect(handled).rejects.toThrow('enough');
    expect(engine.requests[0].signal.aborted).toBe(true);
    expect((await chat.reply({ id: 'm' })).status).toBe('cancelled');
    expect((await chat.handle({ text: 'next' })).text).toBe('fine');
    expect(logs.filter(({ level }) => level !== 'info')).toEqual([]);
  });

  it('withdraws approvals and aborts tools, keeps what had ended, and never becomes a result', async () => {
    let signal: AbortSignal | undefined;
    const slow = (input, context) => {
      if (input.note === 'quick') return input;
      signal = context.signal;
      return hangs(context);
    };
    const engine = scripted(
      [call('note.read', { note: 'quick' }), call('note.read', { note: 'slow' }), twoDoors[0]],
      'ok',
    );
    const { system, chat, waiting } = await chatSystem({ engine }, { tools: { 'note.read': slow } });
    await chat.submit({ id: 'm', text: 'go' });
    await waiting('m');
    await eventually(async () =>
      expect((await system.inspect('assistant', KEY, { details: true })).calls).toHaveLength(2),
    );
    await chat.cancel({ id: 'm' });
    expect([signal.aborted, await system.approvals.list(), engine.requests.length]).toEqual([true, [], 1]);
    await chat.handle({ text: 'next' });
    expect(engine.requests[1].messages).toMatchObject([
      { text: expect.stringMatching(/^go\s+\[This request was withdrawn/) },
      { toolCalls: [{ input: { note: 'quick' } }] },
      { content: '{"note":"quick"}' },
      { text: 'next' },
    ]);
  });
});

describe('bounds', () => {
  const again = [call('note.read', { note: 'again' })];

  it('stops at the step budget, and runs no tool whose result the model could not see', async () => {
    const engine = scripted(again);
    const { chat, ran } = await chatSystem({ engine, budget: { maxSteps: 3 } });
    expect(await chat.handle({ text: 'loop' })).toMatchObject({ status: 'failed', code: 'BUDGET_EXCEEDED', steps: 3 });
    expect([engine.requests.length, ran('note.read').length]).toEqual([3, 2]);
  });

  it('stops at the token budget, and lets no step write past it', async () => {
    const engine = scripted({ toolCalls: again, usage: { inputTokens: 300, outputTokens: 100 } });
    const { chat } = await chatSystem({ engine, budget: { maxTokens: 1000, maxOutputTokens: 500 } });
    expect(await chat.handle({ text: 'loop' })).toMatchObject({
      code: 'BUDGET_EXCEEDED',
      usage: { inputTokens: 900, outputTokens: 300 },
    });
    expect(engine.requests.map(({ maxOutputTokens }) => maxOutputTokens)).toEqual([500, 500, 200]);
  });

  it('counts tokens that the server does not report', async () => {
    const { chat } = await chatSystem({ engine: scripted(again), budget: { maxTokens: 100 } });
    expect(await chat.handle({ text: 'word '.repeat(100) })).toMatchObject({ code: 'BUDGET_EXCEEDED', steps: 1 });
  });

  it('drops the oldest exchanges whole', async () => {
    const engine = scripted(({ messages }) => (messages.at(-1).role === 'user' ? again : 'ok'));
    const { chat } = await chatSystem({ engine, history: { maxMessages: 10 } });
    for (const text of ['1', '2', '3', '4', '5']) await chat.handle({ text });
    expect(engine.requests).toHaveLength(10);
    expect(engine.requests[8].messages.slice(0, -1).map(({ role, text }) => text || role)).toEqual([
      '3',
      'assistant',
      'tool',
      'ok',
      '4',
      'assistant',
      'tool',
      'ok',
    ]);
  });

  it('outlasts a model that asks for a thousand calls at every step', { tags: 'slow' }, async () => {
    const flood = Array.from({ length: 1000 }, (_, id) => call('x'.repeat(100), {}, `${id}`));
    const engine = scripted(...Array(25).fill(flood), 'ok');
    const { chat } = await chatSystem({ engine, budget: { maxSteps: 100, maxTokens: 1e9 } });
    expect((await chat.handle({ text: 'go' })).text).toBe('ok');
    const { messages } = engine.requests.at(-1);
    expect(messages.slice(0, 2)).toMatchObject([{ text: 'go' }, { role: 'assistant' }]);
    expect(messages).toHaveLength(1 + 25 * 41);
  });

  it('stays small through steps with huge results', async () => {
    const engine = scripted(
      ...Array(6).fill([call('note.read', { note: 'a' }), call('note.read', { note: 'b' })]),
      'ok',
    );
    const { system, chat } = await chatSystem(
      { engine, budget: { maxTokens: 400_000 } },
      { tools: { 'note.read': () => '"😀'.repeat(50_000) } },
    );
    expect((await chat.handle({ text: 'go' })).text).toBe('ok');
    expect(engine.requests.at(-1).messages.at(-1).content).toMatch(/\[cut: \d+ of 150000 characters]$/);
    expect(Buffer.byteLength(JSON.stringify((await system.inspect('assistant', KEY)).context))).toBeLessThan(1000);
  });
});

it.each([
  [{}, 'give either `model` or `engine`'],
  [{ model: 'gpt-5' }, "`model` must be a provider's model"],
  [{ engine: scripted(), budget: { steps: 3 } }, 'unknown setting "steps"'],
  [{ engine: scripted(), injection: { mode: 'on' } }, '`mode` must be one of'],
  [{ engine: scripted(), channels: ['sms'] }, 'there is no channel "sms"'],
])('refuses the definition %#', (options, message) => {
  expect(() => defineChatAgent({ name: 'a', tools: [unlock], ...options })).toThrow(message);
});
