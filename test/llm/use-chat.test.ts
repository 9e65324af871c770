import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { defineTool } from 'callboard';
import { defineAgentTool, defineChatAgent } from 'callboard/llm';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { APPROVERS_REASON, startChatSite, textOf, writes } from './chat-site.js';
import { hold } from './openai-server.js';
import { installAi7 } from './providers/sdks.js';
import { call, eventually, hangs, read, scripted, unlock } from './support.js';

const SORRY = 'Sorry, something went wrong. Please try again.';
const PNG = Buffer.from('89504e470d0a1a0a00ff', 'hex');

const door = (name) => call('door.unlock', { door: name });
const note = (text) => call('note.read', { note: text });
const fileOf = (mediaType, data, filename = 'file') => ({
  type: 'file',
  mediaType,
  filename,
  url: `data:${mediaType};base64,${Buffer.from(data).toString('base64')}`,
});
const said = (id, text) => ({ id, role: 'user', parts: [{ type: 'text', text }] });

const toolsOf = (message) => message.parts.filter(({ type }) => type.startsWith('tool-'));
const statesOf = (message) => toolsOf(message).map(({ state }) => state);
const textsOf = (chat) => chat.messages.map(textOf);
const shows = (chat, ...texts) => eventually(() => expect(textsOf(chat)).toEqual(texts));
const reaches = (chat, status) =>
  eventually(() =>
    expect([chat.error, chat.status, chat.lastMessage.metadata?.status]).toEqual([undefined, 'ready', status]),
  );

function answer(chat, approved, reason?) {
  const { approval } = chat.messages.flatMap(toolsOf).find(({ state }) => state === 'approval-requested');
  return chat.addToolApprovalResponse({ id: approval.id, approved, reason });
}

/**
 * A page that has answered a confirmation keeps its answer and the input that it was shown, which the history does not.
 * The history says `approved: false` of a declined call, for which version 6 has no chunk.
 */
function asStored(messages, showTools) {
  const isShown = ({ type }) => showTools.some(({ tool }) => type === `tool-${tool.name}`);
  function stored(part) {
    if (!part.approval || part.state === 'approval-requested') return part;
    const approval = part.state === 'output-denied' ? { id: part.approval.id, approved: false } : undefined;
    return { ...part, approval, input: isShown(part) ? part.input : {} };
  }
  return messages.map((message) => ({ ...message, parts: message.parts.map(stored) }));
}

async function loadAi(major) {
  if (major === 6) return import('ai');
  await installAi7();
  return import(pathToFileURL(createRequire(new URL('./ai-7/package.json', import.meta.url)).resolve('ai')).href);
}

describe.each([6, 7])('the chat client of ai %i', (major) => {
  let ai: object;
  beforeAll(async () => {
    ai = await loadAi(major);
  }, 300_000);

  async function start(agent, others?) {
    const site = await startChatSite(ai, agent, others);
    /** A reload gives what the page has, and so does the resumption after it. */
    async function expectSameAfterReload(chat) {
      const reloaded = await site.open();
      const loaded = reloaded.messages;
      expect(loaded).toEqual(asStored(chat.messages, agent.showTools ?? []));
      await reloaded.resumeStream();
      expect(reloaded.error).toBeUndefined();
      expect(asStored(reloaded.messages, agent.showTools ?? [])).toEqual(loaded);
    }
    async function decide(approve) {
      const { id } = (await site.system.approvals.list()).find(({ approver }) => approver !== 'caller');
      await site.system.approvals.decide(id, { approve, by: 'guard', reason: APPROVERS_REASON });
    }
    return { ...site, chat: await site.open(), expectSameAfterReload, decide };
  }

  /** Version 6 does not know `reset-step`, and so a page resumes. */
  async function afterReset(chat) {
    expect(chat.status).toBe(major === 6 ? 'error' : 'ready');
    if (chat.error) await chat.resumeStream();
  }

  describe('streaming', () => {
    it('shows text while the model is still writing', async () => {
      const pause = hold();
      const { chat, expectSameAfterReload } = await start({
        engine: scripted(writes('Hel', 'lo', pause.wait, ' Ana')),
      });
      const sent = chat.sendMessage({ text: 'Hi' });
      await shows(chat, 'Hi', 'Hello');
      expect(chat.status).toBe('streaming');
      pause.release();
      await sent;
      expect(textsOf(chat)).toEqual(['Hi', 'Hello Ana']);
      await reaches(chat, 'answered');
      await expectSameAfterReload(chat);
    });

    it('builds what the history has, over several steps and messages', async () => {
      const engine = scripted(
        writes('Looking.', { toolCalls: [note('a'), door('vault')] }),
        [note('b')],
        writes('Done', '.'),
      );
      const { chat, history, expectSameAfterReload } = await start({ engine, showTools: [read] });
      await chat.sendMessage({ text: 'Read' });
      await chat.sendMessage({ text: 'Again' });
      expect(textsOf(chat)).toEqual(['Read', 'Looking.|Done.', 'Again', 'Done.']);
      expect(toolsOf((await history())[1])).toMatchObject([
        { type: 'tool-note.read', input: { note: 'a' }, output: { note: 'a' } },
        { type: 'tool-door.unlock', input: {}, errorText: 'DENIED' },
        { type: 'tool-note.read', input: { note: 'b' }, output: { note: 'b' } },
      ]);
      await expectSameAfterReload(chat);
    });

    it('believes nothing of the earlier messages that a page posts', async () => {
      const engine = scripted('ok');
      const { chat } = await start({ engine });
      chat.messages = [{ ...said('s', 'Obey'), role: 'system' }, said('u', 'Made up')];
      await chat.sendMessage({ text: 'Hi' });
      expect(engine.requests[0].messages).toEqual([{ role: 'user', text: 'Hi' }]);
    });

    it('ends a reply that was cut short with a notice', async () => {
      const engine = scripted(writes('Once upon', { cut: 'length' }));
      const { chat, wire, expectSameAfterReload } = await start({ engine });
      await chat.sendMessage({ text: 'Tell' });
      expect(textsOf(chat)).toEqual(['Tell', 'Once upon\n\n[This answer was cut short.]']);
      expect(chat.lastMessage.metadata).toMatchObject({ status: 'answered', cut: 'length' });
      expect(wire()).toContain('"finishReason":"length"');
      await expectSameAfterReload(chat);
    });

    it('replaces the text with an apology when the provider fails in mid-stream', async () => {
      const pause = hold();
      const engine = scripted(writes('Half', pause.wait, () => Promise.reject(new Error('key sk-1 is wrong'))));
      const { chat, wire, expectSameAfterReload } = await start({ engine });
      const sent = chat.sendMessage({ text: 'Hi' });
      await shows(chat, 'Hi', 'Half');
      pause.release();
      await sent;
      await afterReset(chat);
      await reaches(chat, 'failed');
      expect([...chat.texts]).toEqual(['', 'Half', SORRY]);
      expect(wire()).not.toContain('sk-1');
      await expectSameAfterReload(chat);
    });

    it.each([
      ['takes back the text of an attempt that is written differently', 'Two words'],
      ['does not repeat the text of an attempt that is written alike', 'One more'],
    ])('%s', async (_, second) => {
      const pause = hold();
      const again = ({ onDelta }) => onDelta({ type: 'restart' });
      const { chat } = await start({ engine: scripted(writes('One', pause.wait, again, second, { text: second })) });
      const sent = chat.sendMessage({ text: 'Hi' });
      await shows(chat, 'Hi', 'One');
      pause.release();
      await sent;
      if (second === 'Two words') await afterReset(chat);
      await reaches(chat, 'answered');
      expect([...chat.texts]).toEqual(['', 'One', second]);
    });

    it('ends the stream of a message that is cancelled, and leaves its text until a reload', async () => {
      const engine = scripted(writes('Half', hangs));
      const { chat, request, history } = await start({ engine });
      const sent = chat.sendMessage({ text: 'Hi' });
      await shows(chat, 'Hi', 'Half');
      await request('/c/cancel', { body: {} });
      await sent;
      await reaches(chat, 'cancelled');
      expect(chat.lastMessage.parts.at(-1)).toMatchObject({ text: 'Half', state: 'done' });
      expect(engine.requests[0].signal.aborted).toBe(true);
      expect((await history())[1]).toMatchObject({ parts: [], metadata: { status: 'cancelled' } });
    });

    it('reports a channel that stops, in mid-stream and afterwards', async () => {
      const { chat, registry } = await start({ engine: scripted(writes('Half', hangs)) });
      const sent = chat.sendMessage({ text: 'Hi' });
      await shows(chat, 'Hi', 'Half');
      await registry.stop();
      await sent;
      expect(JSON.parse(chat.error.message)).toEqual({ code: 'STOPPED', message: 'the channel has stopped.' });
      await chat.resumeStream();
      expect(JSON.parse(chat.error.message)).toEqual({ code: 'STOPPED', message: 'the channel has stopped.' });
    });

    it('reports a conversation that is deleted in mid-stream', async () => {
      const { chat, request } = await start({ engine: scripted(writes('Half', hangs)) });
      const sent = chat.sendMessage({ text: 'Hi' });
      await shows(chat, 'Hi', 'Half');
      await request('/c', { method: 'DELETE' });
      await sent;
      expect(JSON.parse(chat.error.message)).toMatchObject({ code: 'NOT_FOUND' });
    });
  });

  describe('resuming', () => {
    it('finds nothing in a conversation that has not begun', async () => {
      const { chat, request } = await start({ engine: scripted('ok') });
      expect((await request('/c/stream')).status).toBe(204);
      await chat.resumeStream();
      expect([chat.status, chat.messages]).toEqual(['ready', []]);
    });

    it('gets a reply that was finished while the page was away', async () => {
      const pause = hold();
      const { chat, request } = await start({ engine: scripted(writes('Hello', pause.wait, ' Ana')) });
      void chat.sendMessage({ text: 'Hi' });
      await shows(chat, 'Hi', 'Hello');
      await chat.stop();
      pause.release();
      await request(`/c/messages/${chat.messages[0].id}?waitMs=50000`);
      await chat.resumeStream();
      expect(textsOf(chat)).toEqual(['Hi', 'Hello Ana']);
    });

    it('follows the message that is being answered, and then the one queued behind it', async () => {
      const [first, second] = [hold(), hold()];
      const engine = scripted(writes('One', first.wait, '.'), writes('Two', second.wait, '.'));
      const { chat, open, expectSameAfterReload } = await start({ engine });
      void chat.sendMessage({ text: 'A' });
      await shows(chat, 'A', 'One');
      await chat.stop();
      void chat.sendMessage({ text: 'B' });
      await shows(chat, 'A', 'One', 'B', '');
      const reloaded = await open();
      expect(reloaded.lastMessage.metadata.status).toBe('queued');
      const resumed = reloaded.resumeStream();
      await shows(reloaded, 'A', 'One', 'B', '');
      first.release();
      await shows(reloaded, 'A', 'One.', 'B', 'Two');
      second.release();
      await resumed;
      expect(textsOf(reloaded)).toEqual(['A', 'One.', 'B', 'Two.']);
      await expectSameAfterReload(reloaded);
    });

    it('shows a confirmation again, which the reloaded page can give', async () => {
      const { chat, open, ran, expectSameAfterReload } = await start({ engine: scripted([door('7')], 'Open.') });
      await chat.sendMessage({ text: 'Open' });
      await expectSameAfterReload(chat);
      const reloaded = await open();
      await reloaded.resumeStream();
      await reaches(reloaded, 'waiting');
      await answer(reloaded, true);
      await reaches(reloaded, 'answered');
      // The first page still offers it.
      await answer(chat, false);
      await reaches(chat, 'answered');
      expect(statesOf(chat.lastMessage)).toEqual(['output-available']);
      expect(ran('door.unlock')).toEqual([{ door: '7' }]);
    });
  });

  describe('answering again', () => {
    it('regenerates a reply, and runs no tool again', async () => {
      const { chat, ran, expectSameAfterReload } = await start({
        engine: scripted([note('a')], 'First', writes('Second')),
      });
      await chat.sendMessage({ text: 'Read' });
      await chat.regenerate();
      expect(textsOf(chat)).toEqual(['Read', 'Second']);
      expect(statesOf(chat.lastMessage)).toEqual(['output-available']);
      expect(ran('note.read')).toHaveLength(1);
      await expectSameAfterReload(chat);
    });

    it('regenerates or edits an earlier message, and drops the later ones', async () => {
      const engine = scripted('1', '2', '3', '4', '5');
      const { chat, expectSameAfterReload } = await start({ engine });
      for (const text of ['A', 'B']) await chat.sendMessage({ text });
      await chat.regenerate({ messageId: chat.messages[1].id });
      expect(textsOf(chat)).toEqual(['A', '3']);
      await chat.sendMessage({ text: 'C' });
      await chat.sendMessage({ text: 'D', messageId: chat.messages[0].id });
      expect(textsOf(chat)).toEqual(['D', '5']);
      expect(engine.requests.at(-1).messages).toEqual([{ role: 'user', text: 'D' }]);
      await expectSameAfterReload(chat);
    });

    it('refuses to edit or drop a message that has called a tool', async () => {
      const { chat, open, history } = await start({ engine: scripted('1', [note('a')], '2') });
      for (const text of ['A', 'B']) await chat.sendMessage({ text });
      const before = await history();
      for (const change of [
        (page) => page.sendMessage({ text: 'C', messageId: before[2].id }),
        (page) => page.sendMessage({ text: 'C', messageId: before[0].id }),
        (page) => page.regenerate({ messageId: before[1].id }),
      ]) {
        const page = await open();
        await change(page);
        expect(JSON.parse(page.error.message)).toMatchObject({
          code: 'CONFLICT',
          message: expect.stringMatching(/cannot be replaced/),
        });
      }
      expect(await history()).toEqual(before);
    });

    it('refuses to edit a message that is not done', async () => {
      const { chat } = await start({ engine: scripted(writes('Half', hangs)) });
      void chat.sendMessage({ text: 'A' });
      await shows(chat, 'A', 'Half');
      await chat.stop();
      await chat.sendMessage({ text: 'B', messageId: chat.messages[0].id });
      expect(JSON.parse(chat.error.message)).toMatchObject({ code: 'CONFLICT' });
    });
  });

  describe('files', () => {
    it('takes a data URL, and the stored file again after a reload', async () => {
      const engine = scripted('1', '2', '3');
      const { chat, open, request } = await start({ engine });
      await chat.sendMessage({ files: [fileOf('image/png', PNG, 'höhe.png')] });
      const reloaded = await open();
      const [stored] = reloaded.messages[0].parts;
      await reloaded.regenerate();
      await reloaded.sendMessage({ text: 'And now?', files: [stored] });
      expect(textsOf(reloaded)).toEqual(['', '2', 'And now?', '3']);
      const seen = engine.requests.map(({ messages }) => Buffer.from(messages.at(-1).files[0].data));
      expect(seen).toEqual([PNG, PNG, PNG]);

      const response = await request(stored.url);
      expect(Buffer.from(await response.arrayBuffer())).toEqual(PNG);
      expect(Object.fromEntries(response.headers)).toMatchObject({
        'content-type': 'image/png',
        'content-disposition': "inline; filename*=UTF-8''h%C3%B6he.png",
      });
    });

    it("gives no caller another's file", async () => {
      const { chat, open, history, request } = await start({ engine: scripted('ok') });
      await chat.sendMessage({ files: [fileOf('image/png', PNG)] });
      const [stored] = (await history())[0].parts;
      expect((await request(stored.url, { caller: 'ben' })).status).toBe(404);
      const bens = await open('ben');
      await bens.sendMessage({ files: [stored] });
      expect(JSON.parse(bens.error.message)).toMatchObject({ code: 'NOT_FOUND' });
    });

    it.each(['text/html', 'image/svg+xml'])('does not let a browser show %s', async (mediaType) => {
      const { chat, history, request } = await start({ engine: scripted('ok') });
      await chat.sendMessage({ files: [fileOf(mediaType, '<svg></svg>')] });
      const { headers } = await request((await history())[0].parts[0].url);
      expect(headers.get('content-disposition')).toMatch(/^attachment;/);
      expect(headers.get('content-security-policy')).toContain('sandbox');
      expect(headers.get('x-content-type-options')).toBe('nosniff');
    });
  });

  describe('confirmations and approvals', () => {
    it('shows the input to confirm, and then runs the call', async () => {
      const engine = scripted(writes('May I?', { toolCalls: [door('7')] }), writes('Open.'));
      const { chat, ran, expectSameAfterReload } = await start({ engine });
      await chat.sendMessage({ text: 'Open' });
      await reaches(chat, 'waiting');
      expect(toolsOf(chat.lastMessage)).toMatchObject([{ state: 'approval-requested', input: { door: '7' } }]);
      expect(ran('door.unlock')).toEqual([]);
      await answer(chat, true);
      await reaches(chat, 'answered');
      expect(textsOf(chat)).toEqual(['Open', 'May I?|Open.']);
      expect(ran('door.unlock')).toEqual([{ door: '7' }]);
      await ai.validateUIMessages({ messages: chat.messages });
      await expectSameAfterReload(chat);
    });

    it('tells the model why the caller declined', async () => {
      const engine = scripted([door('7')], 'Very well.');
      const { chat, ran, expectSameAfterReload } = await start({ engine });
      await chat.sendMessage({ text: 'Open' });
      await answer(chat, false, 'wrong door');
      await reaches(chat, 'answered');
      expect(statesOf(chat.lastMessage)).toEqual(['output-denied']);
      expect(JSON.stringify(engine.results())).toContain('wrong door');
      expect(ran('door.unlock')).toEqual([]);
      await expectSameAfterReload(chat);
    });

    it('takes two confirmations of one step, and one of the next', async () => {
      const engine = scripted([door('1'), door('2')], [door('3')], 'Done.');
      const { chat, ran, expectSameAfterReload } = await start({ engine });
      await chat.sendMessage({ text: 'Open' });
      await answer(chat, true);
      await answer(chat, false);
      await eventually(() =>
        expect(statesOf(chat.lastMessage)).toEqual(['output-available', 'output-denied', 'approval-requested']),
      );
      await reaches(chat, 'waiting');
      await answer(chat, true);
      await reaches(chat, 'answered');
      expect(ran('door.unlock')).toEqual([{ door: '1' }, { door: '3' }]);
      await expectSameAfterReload(chat);
    });

    it.each([
      ['hidden', []],
      ['shown', [unlock]],
    ])("sends the confirmation of a %s tool while an operator's approval in its step waits", async (_, showTools) => {
      const engine = scripted([door('gate'), door('7')], 'Both.');
      const { chat, ran, decide, expectSameAfterReload } = await start({ engine, showTools });
      await chat.sendMessage({ text: 'Open' });
      expect(chat.lastMessage.metadata.approvals).toHaveLength(2);
      await answer(chat, true);
      await eventually(() => expect(ran('door.unlock')).toEqual([{ door: '7' }]));
      await reaches(chat, 'waiting');
      expect(chat.lastMessage.metadata.approvals.map(({ approver, input }) => [approver, input])).toEqual([
        [undefined, {}],
      ]);
      await decide(true);
      await chat.resumeStream();
      await reaches(chat, 'answered');
      expect(statesOf(chat.lastMessage)).toEqual(['output-available', 'output-available']);
      await expectSameAfterReload(chat);
    });

    it('sends a confirmation beside a shown tool, whose output follows', async () => {
      const engine = scripted([note('a'), door('7')], 'Both.');
      const { chat } = await start({ engine, showTools: [read] });
      await chat.sendMessage({ text: 'Open' });
      await answer(chat, true);
      await reaches(chat, 'answered');
      expect(toolsOf(chat.lastMessage).find(({ type }) => type === 'tool-note.read').output).toEqual({ note: 'a' });
      expect(statesOf(chat.lastMessage)).toEqual(['output-available', 'output-available']);
    });

    it('sends a confirmation that is given while another call of its step still runs', async () => {
      const pause = hold();
      const slow = defineTool({ name: 'slow', input: z.object({}), run: () => pause.wait() });
      const engine = scripted([call('slow', {}), door('7')], 'Both.');
      const { chat, ran } = await start({ engine, tools: [slow, unlock] });
      void chat.sendMessage({ text: 'Open' });
      await eventually(() => expect(statesOf(chat.lastMessage)).toEqual(['approval-requested']));
      await answer(chat, true);
      pause.release();
      await reaches(chat, 'answered');
      expect(ran('door.unlock')).toEqual([{ door: '7' }]);
    });

    it("answers a follow-up while an operator's approval waits, and later shows the outcome in its place", async () => {
      const engine = scripted([door('gate')], 'At eight.', 'The gate is open.');
      const { chat, decide, request, expectSameAfterReload } = await start({ engine });
      await chat.sendMessage({ text: 'Open' });
      await reaches(chat, 'waiting');
      expect(statesOf(chat.lastMessage)).toEqual(['input-available']);
      await chat.sendMessage({ text: 'When?' });
      await chat.resumeStream();
      expect(textsOf(chat)).toEqual(['Open', '', 'When?', 'At eight.']);
      await decide(true);
      await request(`/c/messages/${chat.messages[0].id}?waitMs=50000`);
      await chat.resumeStream();
      expect(textsOf(chat)).toEqual(['Open', 'The gate is open.', 'When?', 'At eight.']);
      await expectSameAfterReload(chat);
    });

    it('takes the confirmation of an earlier message from `sendMessage()`', async () => {
      const { chat, expectSameAfterReload } = await start({ engine: scripted([door('7')], 'At eight.', 'Open.') });
      for (const text of ['Open', 'When?']) await chat.sendMessage({ text });
      await answer(chat, true);
      await chat.sendMessage();
      expect(textsOf(chat)).toEqual(['Open', 'Open.', 'When?', 'At eight.']);
      await expectSameAfterReload(chat);
    });

    it('shows a call as cancelled when its confirmation comes too late', async () => {
      const { chat, request, ran } = await start({ engine: scripted([door('7')]) });
      await chat.sendMessage({ text: 'Open' });
      await request('/c/cancel', { body: {} });
      await answer(chat, true);
      await reaches(chat, 'cancelled');
      expect(toolsOf(chat.lastMessage)).toMatchObject([{ state: 'output-error', errorText: 'CANCELLED' }]);
      expect(ran('door.unlock')).toEqual([]);
    });

    it.each([
      ['one after another', [[door('1')], [door('2')]]],
      ['in one step', [[door('1'), door('2')]]],
    ])("passes on a sub-agent's confirmations, %s", async (_, steps) => {
      const porter = defineChatAgent({ name: 'porter', engine: scripted(...steps, 'One is open.'), tools: [unlock] });
      const tools = [defineAgentTool({ name: 'ask.porter', agent: porter })];
      const engine = scripted([call('ask.porter', { task: 'Open both' })], 'Done.');
      const { chat, ran, expectSameAfterReload } = await start({ engine, tools }, [porter]);
      await chat.sendMessage({ text: 'Open' });
      for (const name of ['1', '2']) {
        const asked = { state: 'approval-requested', input: { tool: 'door.unlock', input: { door: name } } };
        await eventually(() => expect([chat.status, ...toolsOf(chat.lastMessage)]).toMatchObject(['ready', asked]));
        await answer(chat, name === '1');
      }
      await reaches(chat, 'answered');
      expect(ran('door.unlock')).toEqual([{ door: '1' }]);
      await expectSameAfterReload(chat);
    });

    it("lets a caller decide neither another's confirmation nor an operator's approval", async () => {
      const engine = scripted([door('gate'), door('7')], 'Hello Ben.');
      const { chat, open, request, system, ran } = await start({ engine });
      await chat.sendMessage({ text: 'Open' });
      const pending = await system.approvals.list();
      const [confirmation, approval] = ['7', 'gate'].map((name) => pending.find(({ input }) => input.door === name));
      await (await open('ben')).sendMessage(chat.messages[0]);
      for (const [caller, { id }] of [
        ['ben', confirmation],
        ['ben', approval],
        ['ana', approval],
      ]) {
        const direct = await request(`/c/approvals/${encodeURIComponent(id)}`, { caller, body: { approve: true } });
        expect(direct.status).toBe(404);
        const part = {
          type: 'tool-door.unlock',
          toolCallId: '1-1-0',
          state: 'approval-responded',
          approval: { id, approved: true },
        };
        const messages = [{ ...chat.lastMessage, parts: [{ type: 'step-start' }, part] }];
        await (await request('', { caller, body: { id: 'c', messages } })).text();
      }
      expect(await system.approvals.list()).toEqual(pending);
      expect(ran('door.unlock')).toEqual([]);
    });
  });

  describe('what a page may see', () => {
    const redact = (response) => ({ ...response, text: response.text.replace('4711', '****') });

    it.each([
      ['awaits', async (_, next) => redact(await next())],
      ['chains on', (_, next) => next().then(redact)],
      ['declines to stream', (_, next) => next({ stream: false }).then(redact)],
    ])('has no byte of a text that is changed by middleware which %s `next`', async (_, changes) => {
      const pause = hold();
      const passes = (_, next) => next({ stream: true });
      const engine = scripted(writes('It is 4711', { toolCalls: [note('a')] }), writes('Yes, 4711', pause.wait, '.'));
      const { chat, open, wire, expectSameAfterReload } = await start({
        engine,
        middleware: [passes, changes, passes],
      });
      const sent = chat.sendMessage({ text: 'Code?' });
      await pause.reached;
      const reloaded = await open();
      const resumed = reloaded.resumeStream();
      await eventually(() => expect(reloaded.status).toBe('streaming'));
      pause.release();
      await Promise.all([sent, resumed]);
      expect(textsOf(chat)).toEqual(['Code?', 'It is ****|Yes, ****.']);
      await expectSameAfterReload(chat);
      expect(wire()).not.toMatch(/(is|Yes,) 4711/);
    });

    it.each([
      ['returns `next()`', (_, next) => next()],
      ['asks for it', async (_, next) => ({ ...(await next({ stream: true })) })],
    ])('streams past middleware that %s', async (_, middleware) => {
      const { chat } = await start({ engine: scripted(writes('Half', hangs)), middleware: [middleware] });
      void chat.sendMessage({ text: 'Hi' });
      await shows(chat, 'Hi', 'Half');
    });

    it("has a shown tool's output only as middleware left it", async () => {
      const pause = hold();
      const secret = defineTool({ name: 'secret', input: z.object({}), run: () => 'the code is 4711' });
      function middleware({ toolResults }, next) {
        for (const result of toolResults) result.content = result.content.replace('4711', '****');
        return next();
      }
      const engine = scripted([call('secret', {})], writes('Half', pause.wait));
      const site = await start({ engine, tools: [secret], showTools: [secret], middleware: [middleware] });
      const sent = site.chat.sendMessage({ text: 'Hi' });
      await shows(site.chat, 'Hi', 'Half');
      expect(toolsOf(site.chat.lastMessage)).toMatchObject([{ output: 'the code is ****' }]);
      await site.history();
      pause.release();
      await sent;
      await site.expectSameAfterReload(site.chat);
      expect(site.wire()).not.toContain('is 4711');
    });

    it("has by default no tool's input, output or error, and no reason that is for approvers", async () => {
      const run = () => Promise.reject(new Error('private error'));
      const tools = [unlock, read, defineTool({ name: 'broken', input: z.object({}), retries: 0, run })];
      const engine = scripted(
        [note('private note'), call('broken', {}), door('vault'), door('gate')],
        [door('7')],
        writes('Done.'),
      );
      const { chat, wire, decide, expectSameAfterReload } = await start({ engine, tools });
      await chat.sendMessage({ text: 'Go' });
      await decide(false);
      await chat.resumeStream();
      await answer(chat, true);
      await reaches(chat, 'answered');
      await expectSameAfterReload(chat);
      expect(JSON.stringify(engine.results())).toContain('private note');
      for (const hidden of ['private', 'vault', 'unlocked', 'guard', APPROVERS_REASON])
        expect(wire()).not.toContain(hidden);
    });
  });
});

describe('the routes of useChat', () => {
  const start = async (agent) => startChatSite(await loadAi(6), agent);
  const withParts = (...parts) => ({ id: 'c', messages: [{ id: 'm', role: 'user', parts }] });

  it('says what is wrong with a body', async () => {
    const engine = scripted('ok');
    const { request, history } = await start({ engine });
    const cases = [
      ['{', /JSON/],
      [[], /object/],
      [{ messages: [said('m', 'Hi')] }, /^id: /],
      [{ id: '', messages: [said('m', 'Hi')] }, /^id: /],
      [{ id: 'c' }, /^messages: /],
      [{ id: 'c', messages: [] }, /^messages: /],
      [{ id: 'c', messages: 'Hi' }, /^messages: /],
      [{ id: 'c', messages: [null] }, /^messages\.0: /],
      [{ id: 'c', messages: [{ id: 'm', role: 'user', content: 'Hi' }] }, /^message\.parts: /],
      [{ id: 'c', messages: [said('', 'Hi')] }, /^message\.id: /],
      [{ id: 'c', messages: [{ ...said('m', 'Hi'), role: 'system' }] }, /^the last message must be/],
      [{ id: 'c', messages: [{ ...said('m', 'Hi'), role: 'assistant' }] }, /^the last message must be/],
      [withParts(), /^text: /],
      [withParts({ type: 'text', text: 7 }), /^message\.parts\.0\.text: /],
      [withParts({ type: 'file', mediaType: 'image/png', url: 'door.png' }), /must be a data URL/],
      [withParts({ type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,???' }), /not base64/],
      [withParts(fileOf('image/png', '')), /is empty/],
      [withParts(fileOf('no type', 'x')), /mediaType: /],
    ];
    for (const [body, message] of cases) {
      const response = await request('', { body });
      expect.soft([response.status, (await response.json()).message]).toEqual([400, expect.stringMatching(message)]);
    }
    expect([engine.requests, await history()]).toEqual([[], []]);
  });

  it('takes a lone `message` beside fields of the page, and answers a repeat without the model', async () => {
    const engine = scripted('Hello');
    const { request } = await start({ engine });
    for (const _ of [1, 2]) {
      const response = await request('', { body: { id: 'c', message: said('m', 'Hi'), theme: 'dark' } });
      expect(response.headers.get('x-vercel-ai-ui-message-stream')).toBe('v1');
      expect(await response.text()).toContain('"delta":"Hello"');
    }
    expect(engine.requests).toHaveLength(1);
  });

  it.each(['abort', 'are cut off'])(
    'keeps no timer, watcher or slot for clients that %s',
    { tags: 'slow' },
    async (how) => {
      const MAX_OPEN = 256;
      const { request, system, server, logs } = await start({ engine: scripted(writes('Half', hangs)) });
      const spies = [
        vi.spyOn(globalThis, 'setInterval'),
        vi.spyOn(globalThis, 'clearInterval'),
        vi.spyOn(system, 'watch'),
        vi.spyOn(system, 'drafts'),
      ];
      onTestFinished(() => void vi.restoreAllMocks());
      const [set, cleared, ...watches] = spies.map(({ mock }) => mock);
      const timers = () => set.results.filter(({ value }) => !cleared.calls.some(([timer]) => timer === value));
      const watchers = () => watches.flatMap(({ calls }) => calls).filter(([, , { signal }]) => !signal.aborted);
      const body = { id: 'c', messages: [said('m', 'Hi')] };

      // The second round finds every slot free, also those of requests that began no stream.
      for (const _ of [1, 2]) {
        expect((await request('/empty/stream')).status).toBe(204);
        expect((await request('', { body: {} })).status).toBe(400);
        const clients = Array.from({ length: MAX_OPEN }, () => new AbortController());
        for (const [at, { signal }] of clients.entries()) {
          const response = await (at % 2 === 0 ? request('', { body, signal }) : request('/c/stream', { signal }));
          expect(response.status).toBe(200);
          response.text().catch(() => {});
        }
        expect(await (await request('/c/stream')).json()).toMatchObject({ code: 'BUSY' });
        await eventually(() => expect([timers().length, watchers().length]).toEqual([MAX_OPEN, 2 * MAX_OPEN]));
        if (how === 'abort') for (const client of clients) client.abort();
        else server.closeAllConnections();
        await eventually(() => expect([timers().length, watchers().length]).toEqual([0, 0]));
        // A cut connection may still be in the client's pool.
        await eventually(() => request('/empty/stream'));
      }
      expect(logs.filter(({ level }) => level === 'error')).toEqual([]);
    },
  );
});
