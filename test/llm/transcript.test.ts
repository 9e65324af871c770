import { conversationKey } from 'callboard/llm';
import { describe, expect, it } from 'vitest';
import { call, chatSystem, eventually, hangs, scripted } from './support.js';

const echo = ({ messages }) => `re: ${messages.at(-1).text}`;
const isSummary = ({ instructions }) => instructions.includes('You keep notes');
const texts = ({ messages }) => messages.map(({ text, content }) => content ?? text);
const tooLong = () => Object.assign(new Error('too long'), { code: 'CONTEXT_TOO_LONG' });

describe('a transcript', () => {
  it('is whole, page by page, however little the model still sees', { tags: 'slow' }, async () => {
    const { chat } = await chatSystem({ engine: scripted(echo), history: { maxMessages: 4 } });
    const sent = Array.from({ length: 25 }, (_, at) => `m${at}`);
    for (const text of sent) await chat.handle({ id: text, text });
    const pages = [await chat.transcript({ limit: 11 })];
    while (pages[0].before) pages.unshift(await chat.transcript({ limit: 11, before: pages[0].before }));
    expect(pages.map(({ replies }) => replies.length)).toEqual([3, 11, 11]);
    expect(pages.flatMap(({ history }) => history.map(({ text }) => text))).toEqual(
      sent.flatMap((text) => [text, `re: ${text}`]),
    );
  });

  it('has the question that is being answered, and those that wait', async () => {
    const { chat } = await chatSystem({ engine: scripted(hangs) });
    for (const text of ['first', 'second']) await chat.submit({ text });
    expect(await chat.transcript({})).toMatchObject({
      history: [{ text: 'first' }, { text: 'second' }],
      replies: [{ status: 'working' }, { status: 'queued' }],
    });
  });

  it.each(['length', 'content-filter'])(
    'says of an answer that it was cut by %s, and so does its reply',
    async (cut) => {
      const engine = scripted({ text: 'Delete it, but only', cut }, 'ok');
      const { chat } = await chatSystem({ engine });
      const text = 'Delete it, but only\n\n[This answer was cut short.]';
      expect(await chat.handle({ text: 'How?' })).toMatchObject({ status: 'answered', cut, text });
      expect((await chat.transcript({})).history[1].text).toBe(text);
      await chat.handle({ text: 'Go on' });
      expect(texts(engine.requests[1])[1]).toBe('Delete it, but only');
    },
  );

  it('gives a page a message that waits far back, and then its outcome', async () => {
    const engine = scripted([call('door.unlock', { door: '7' })], echo);
    const { system, chat, waiting, done } = await chatSystem({ engine });
    await chat.submit({ id: 'old', text: 'Open 7' });
    const { approvals } = await waiting('old');
    for (let at = 0; at < 60; at++) await chat.handle({ id: `m${at}`, text: 'hi' });
    expect((await chat.messages({ limit: 1 })).messages.map(({ id }) => id)).toEqual([
      'old',
      'old:reply',
      'm59',
      'm59:reply',
    ]);
    await system.approvals.decide(approvals[0].id, { approve: true, by: 'guard' });
    await done('old');
    const started = [];
    for await (const { messageId, messageMetadata } of await chat.resume({}))
      if (messageId) started.push([messageId, messageMetadata.status]);
    expect(started).toEqual([
      ['old:reply', 'answered'],
      ['m59:reply', 'answered'],
    ]);
  });

  it('sums the usage of the conversation, with cached and reasoning tokens', async () => {
    const usage = { inputTokens: 100, outputTokens: 10, cachedInputTokens: 60, reasoningTokens: 4 };
    const { chat } = await chatSystem({ engine: scripted({ text: 'ok', usage }) });
    for (const text of ['a', 'b']) expect((await chat.handle({ text })).usage).toEqual(usage);
    const total = { inputTokens: 200, outputTokens: 20, cachedInputTokens: 120, reasoningTokens: 8 };
    expect([(await chat.transcript({})).usage, (await chat.list()).conversations[0].usage]).toEqual([total, total]);
  });
});

describe("a caller's conversations", () => {
  it('are listed, the latest first, without those of a caller whose name begins alike', async () => {
    const { system, chat } = await chatSystem({ engine: scripted('ok'), quota: { messages: 9, perMs: 60_000 } });
    for (const [caller, conversation] of [
      ['ana', 'b'],
      ['ana', 'a/%2F'],
      ['ana/x', 'y'],
      ['anabel', 'z'],
      ['ana', 'c'],
    ]) {
      await chat.handle({ caller, conversation, text: `About ${conversation}` });
      await system.advance(1000);
    }
    await chat.handle({ caller: 'ana', conversation: 'b', text: 'More' });
    const first = await chat.list({ caller: 'ana', limit: 2 });
    const second = await chat.list({ caller: 'ana', limit: 2, after: first.after });
    expect([...first.conversations, ...second.conversations]).toMatchObject([
      { conversation: 'b', title: 'About b', messages: 2, open: 0 },
      { conversation: 'c' },
      { conversation: 'a/%2F' },
    ]);
    expect(second.after).toBeUndefined();
  });

  it('are deleted with all that they hold, and what is under way is cancelled', async () => {
    const engine = scripted('ok', [call('door.unlock', { door: '7' })], echo);
    const { system, chat, waiting } = await chatSystem({ engine });
    await chat.handle({ id: 'a', text: 'Look', files: [{ mediaType: 'image/png', data: Buffer.from('png') }] });
    await chat.submit({ id: 'b', text: 'Open 7' });
    await waiting('b');
    const waited = chat.reply({ id: 'b' }, { waitMs: 50_000 }).catch((error) => error.code);
    await chat.delete({ caller: 'ben' });
    expect(await system.approvals.list()).toHaveLength(1);
    await chat.delete({});
    expect([await waited, await system.approvals.list(), await system.actors()]).toEqual(['NOT_FOUND', [], []]);
    expect(await system.attachments('assistant', conversationKey({}))).toEqual({ items: [] });
    expect((await chat.handle({ id: 'a', text: 'Anew' })).text).toBe('re: Anew');
  });
});

describe("the model's window", () => {
  it('shrinks old results before it gives up a turn', async () => {
    const engine = scripted(({ messages }) =>
      messages.at(-1).text === 'Read' ? [call('note.read', { note: 'log' })] : 'Noted.',
    );
    const { chat } = await chatSystem({ engine }, { tools: { 'note.read': () => 'x'.repeat(70_000) } });
    for (const text of ['My order is A-4711', 'Read', 'Read', 'Read', 'Which order?']) await chat.handle({ text });
    const seen = texts(engine.requests.at(-1));
    const [oldest, middle, latest] = seen.filter((text) => text.startsWith('xxx')).map(({ length }) => length);
    expect([seen[0], engine.requests.some(isSummary)]).toEqual(['My order is A-4711', false]);
    expect([oldest < 5000, middle < 10_000, latest]).toEqual([true, true, 70_000]);
  });

  it('is summarised when turns no longer fit, once in a while, and the summary outlasts a restart', async () => {
    let notes = 0;
    const engine = scripted((request) => (isSummary(request) ? `notes ${++notes}` : 'y'.repeat(400)));
    const { system, chat } = await chatSystem({ engine, history: { maxTokens: 1000 } });
    for (let at = 0; at < 20; at++) {
      await chat.handle({ text: `fact-${at}.` });
      if (at % 3 === 0) await system.restart();
    }
    const summaries = engine.requests.filter(isSummary).map((request) => texts(request)[0]);
    const last = texts(engine.requests.findLast((request) => !isSummary(request)));
    expect([summaries.length, last[0].endsWith(`notes ${notes}`), summaries[1].includes('notes 1')]).toEqual([
      2,
      true,
      true,
    ]);
    // Each fact has been summarised once, or is still in view.
    expect([...summaries, ...last].join().match(/fact-\d+/g)).toEqual(
      Array.from({ length: 20 }, (_, at) => `fact-${at}`),
    );
  });

  it('forgets nothing while summaries fail', async () => {
    let works = false;
    const engine = scripted((request) =>
      !isSummary(request) ? 'y'.repeat(400) : works ? 'notes' : Promise.reject(new Error('down')),
    );
    const { chat } = await chatSystem({ engine, history: { maxTokens: 500 } });
    for (let at = 0; at < 7; at++) expect((await chat.handle({ text: `fact-${at}.` })).status).toBe('answered');
    works = true;
    await chat.handle({ text: 'now' });
    expect(texts(engine.requests.findLast(isSummary))[0]).toContain('fact-0.');
  });

  it('is summarised as middleware leaves it', async () => {
    const hide = (context, next) => {
      context.history = context.history.map((message) => ({ ...message, text: message.text.replace('4711', '####') }));
      return next();
    };
    const engine = scripted('y'.repeat(400));
    const { chat } = await chatSystem({ engine, middleware: [hide], history: { maxTokens: 300 } });
    for (const text of ['It is 4711', 'b', 'c', 'd']) await chat.handle({ text });
    expect(texts(engine.requests.find(isSummary))[0]).toContain('It is ####');
  });

  it('is trimmed and sent again when the provider finds it too long', async () => {
    const engine = scripted((request) => {
      if (texts(request).join('').length > 6000) throw tooLong();
      return isSummary(request) ? 'notes' : 'y'.repeat(1000);
    });
    const { chat } = await chatSystem({ engine });
    for (let at = 0; at < 30; at++) expect((await chat.handle({ text: `m${at}` })).status).toBe('answered');
    expect(texts(engine.requests.at(-1))[0]).toContain('notes');
    expect(engine.requests.length).toBeLessThan(60);
  });

  it('cuts a new result for a provider that cannot take it', async () => {
    const engine = scripted((request) => {
      if (texts(request).join('').length > 9000) throw tooLong();
      return request.messages.length === 1 ? [call('note.read', { note: 'log' })] : 'Read.';
    });
    const { chat, ran } = await chatSystem({ engine }, { tools: { 'note.read': () => 'x'.repeat(70_000) } });
    expect([(await chat.handle({ text: 'Read' })).text, ran('note.read').length]).toEqual(['Read.', 1]);
    expect(texts(engine.requests.at(-1))[2]).toMatch(/\[cut: \d+ of 70000 characters]$/);
  });

  it('fails only the message that is too long by itself', async () => {
    const engine = scripted((request) => (texts(request).join('').length > 3000 ? Promise.reject(tooLong()) : 'ok'));
    const { chat } = await chatSystem({ engine });
    expect(await chat.handle({ text: 'z'.repeat(20_000) })).toMatchObject({
      status: 'failed',
      code: 'CONTEXT_TOO_LONG',
    });
    for (const text of ['short', 'again']) expect((await chat.handle({ text })).text).toBe('ok');
  });
});

describe('a message that is replaced', () => {
  it('is answered again with no tool run again, and cannot be changed once it has called one', async () => {
    const engine = scripted([call('note.read', { note: 'a' })], 'first', 'second');
    const { chat, ran } = await chatSystem({ engine });
    await chat.handle({ id: 'm', text: 'Read' });
    expect((await chat.handle({ id: 'm', text: 'Read', replace: true })).text).toBe('second');
    expect([texts(engine.requests[2]), ran('note.read').length]).toEqual([['Read', '', '{"note":"a"}'], 1]);
    await expect(chat.handle({ id: 'm', text: 'Other', replace: true })).rejects.toThrow('has called a tool');
  });

  it('has a result for each call that its cancellation had cut off', async () => {
    const engine = scripted([call('note.read', { note: 'a' }), call('door.unlock', { door: '7' })], 'ok');
    const { chat, waiting } = await chatSystem({ engine });
    await chat.submit({ id: 'm', text: 'Go' });
    await waiting('m');
    await chat.cancel({});
    await chat.handle({ id: 'm', text: 'Go', replace: true });
    expect(engine.results()).toMatchObject([{ note: 'a' }, { errorCode: 'OUTCOME_UNKNOWN' }]);
  });

  it('takes the later ones with it', async () => {
    const engine = scripted(echo);
    const { chat } = await chatSystem({ engine });
    for (const id of ['a', 'b', 'c']) await chat.handle({ id, text: id });
    await chat.handle({ id: 'b', text: 'B', replace: true });
    await eventually(() => expect(texts(engine.requests.at(-1))).toEqual(['a', 're: a', 'B']));
    expect((await chat.transcript({})).replies.map(({ text }) => text)).toEqual(['re: a', 're: B']);
    await expect(chat.reply({ id: 'c' })).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });
});
