import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { defineTool } from 'callboard';
import { aiEngine } from 'callboard/llm';
import { afterAll, describe, expect, it } from 'vitest';
import { z } from 'zod';
import { asEdited } from '../../src/llm/engine/ai-assistant.js';
import { calls, fails, hold, says, startOpenAiServer, streams } from './openai-server.js';
import { chatSystem, eventually, read } from './support.js';

const server = await startOpenAiServer();
afterAll(() => server.close());
const model = createOpenAICompatible({ name: 'local', baseURL: server.url, apiKey: 'sk-not-for-logs' })('local');
const tooMany = fails(429, 'slow down', { 'retry-after-ms': '1' });

describe('the default engine', () => {
  it('makes parallel calls under names that the protocol allows, and returns their results in order', {
    tags: 'slow',
  }, async () => {
    const twin = defineTool({ name: 'note_read', input: z.object({}), run: () => ({ twin: true }) });
    server.play(
      (response, { tools }) =>
        response.end(
          JSON.stringify(
            calls([tools[0].function.name, { note: 'a' }], ['note_read', ''], [tools[0].function.name, { note: 'b' }]),
          ),
        ),
      says('Read.'),
    );
    const { chat } = await chatSystem({ model: () => model, tools: [read, twin], instructions: 'Be brief.' });
    expect(await chat.handle({ text: 'go' })).toMatchObject({
      text: 'Read.',
      usage: { inputTokens: 40, outputTokens: 10 },
    });
    expect(server.requests[0]).toMatchObject({
      max_tokens: 4096,
      messages: [{ role: 'system', content: 'Be brief.' }, { content: 'go' }],
    });
    expect(server.results()).toEqual([{ note: 'a' }, { twin: true }, { note: 'b' }]);
  });

  it('does not send back the blank text before a call', async () => {
    const blank = calls(['note_read', { note: 'a' }]);
    blank.choices[0].message.content = '\n\n';
    server.play(blank, says('Read.'));
    await (await chatSystem({ model })).chat.handle({ text: 'go' });
    expect(server.requests[1].messages[1].content ?? '').toBe('');
  });

  it('asks again without a file that the provider refuses', async () => {
    server.play(fails(400, 'image exceeds 5 MB maximum'), says('I cannot see it.'));
    const { chat } = await chatSystem({ model });
    expect((await chat.handle({ files: [{ mediaType: 'image/heic', data: 'AAAA' }] })).text).toBe('I cannot see it.');
    expect(server.requests[1].messages[0].content).toContain('left out');
  });

  it('tells the model of malformed arguments, and runs the good call beside them', async () => {
    const deep = `${'{"a":'.repeat(300)}1${'}'.repeat(300)}`;
    const bad = ['{"note": "a', '[1]', '"text"', '{"note": 5}', '{"__proto__": {"note": "x"}}', deep];
    server.play(
      calls(...bad.map((text) => ['note_read', text]), ['constructor', {}], ['note_read', { note: 'good' }]),
      says('ok'),
    );
    const { chat, ran } = await chatSystem({ model });
    expect((await chat.handle({ text: 'go' })).text).toBe('ok');
    expect(server.results().map(({ errorCode, note }) => errorCode ?? note)).toEqual([
      ...bad.map(() => 'TOOL_EXCEPTION'),
      'DENIED',
      'good',
    ]);
    expect(server.results()[0]).toEqual({
      error: true,
      errorCode: 'TOOL_EXCEPTION',
      message: 'the arguments are not valid JSON',
      tool: 'note.read',
    });
    expect(ran('note.read')).toEqual([{ note: 'good' }]);
  });

  it('runs no call of a response that was cut short', async () => {
    const cut = calls(['note_read', { note: 'a' }]);
    cut.choices[0].finish_reason = 'length';
    server.play(cut, says('ok'));
    const { chat, ran } = await chatSystem({ model });
    await chat.handle({ text: 'go' });
    expect([ran('note.read'), server.results()[0].message]).toEqual([[], 'the response was cut short (length)']);
  });

  it('sends reasoning back with the calls that it led to', async () => {
    const reasoned = calls(['note_read', { note: 'a' }]);
    reasoned.choices[0].message.reasoning_content = 'I should look.';
    server.play(reasoned, says('ok'));
    await (await chatSystem({ model })).chat.handle({ text: 'go' });
    expect(server.requests[1].messages[1].reasoning_content).toBe('I should look.');
  });

  it('tries again after a 429, without running a tool again', async () => {
    server.play(calls(['note_read', { note: 'a' }]), tooMany, tooMany, says('ok'));
    const { chat, ran } = await chatSystem({ model });
    expect(await chat.handle({ text: 'go' })).toMatchObject({ text: 'ok', steps: 2 });
    expect([server.requests.length, ran('note.read').length]).toEqual([4, 1]);
  });

  it('gives up after its retries, and at once on a refusal', async () => {
    server.play(tooMany, tooMany, fails(401, 'wrong key'), (response) => response.end('<html>'), says('ok'));
    const { chat, logs } = await chatSystem({ engine: aiEngine({ model, retries: 1, settings: { temperature: 0 } }) });
    for (const text of ['a', 'b', 'c'])
      expect(await chat.handle({ text })).toMatchObject({ status: 'failed', code: 'MODEL_FAILED' });
    expect(logs.filter(({ level }) => level === 'error').map(({ reason }) => reason)).toEqual([
      'the model failed with HTTP 429 after 2 attempts: slow down',
      'the model failed with HTTP 401: wrong key',
      'the model failed: Invalid JSON response',
    ]);
    expect(JSON.stringify(logs)).not.toContain('sk-not');
    expect((await chat.handle({ text: 'd' })).text).toBe('ok');
    expect(server.requests.at(-1).temperature).toBe(0);
  });

  it('tries again when the connection is cut, before the response or within it', { tags: 'slow' }, async () => {
    const half = JSON.stringify(calls(['note_read', { note: 'a' }]));
    const cutWithin = (response) =>
      response.writeHead(200, { 'content-length': half.length }).write(half.slice(0, -20), () => response.destroy());
    server.play((response) => response.destroy(), cutWithin, says('ok'), says('ok'));
    const { chat, ran } = await chatSystem({ model });
    const replies = await Promise.all(['ana', 'ben'].map((caller) => chat.handle({ caller, text: 'go' })));
    expect([replies.map(({ text }) => text), ran('note.read'), server.requests.length]).toEqual([['ok', 'ok'], [], 4]);
  });

  it.each([
    [{ tools: { search: {} } }, '`settings.tools` cannot be used. Give the agent `tools`'],
    [{ system: 'Be brief.' }, "the agent's `instructions`"],
    [{ maxOutputTokens: 10 }, '`budget.maxOutputTokens`'],
    [{ maxRetries: 0 }, '`retries`'],
    [{ experimental_prepareStep() {} }, '`middleware`'],
    [{ providerOptions: { anthropic: { mcpServers: [] } } }, 'connectMcp'],
  ])('refuses the settings %o, and says what to use', (settings, advice) => {
    expect(() => aiEngine({ model, settings })).toThrow(advice);
  });

  it('takes the settings that it only passes on', () => {
    const settings = { temperature: 0, seed: 1, headers: {}, providerOptions: { local: { user: 'ana' } } };
    expect(() => aiEngine({ model, settings: { ...settings, tools: undefined } })).not.toThrow();
  });

  it('can take what was edited out of a message out of its own data too', async () => {
    const reply = calls(['note_read', { note: 'hunter2' }]);
    reply.choices[0].message.content = 'Trying hunter2.';
    server.play(reply);
    const messages = [{ role: 'user', text: 'go' }];
    const request = { instructions: '', messages, tools: [], maxOutputTokens: 9, signal: new AbortController().signal };
    const { text, toolCalls, engineData } = await aiEngine({ model }).generate(request);
    const message = { role: 'assistant', text, toolCalls, engineData };
    expect(asEdited(message)).toEqual(message);
    const edited = asEdited({ ...message, text: 'Trying.', toolCalls: [{ ...toolCalls[0], input: {} }] });
    expect(JSON.stringify(edited)).not.toContain('hunter2');
    expect(asEdited({ ...message, engineData: ['foreign'] }).engineData).toEqual(['foreign']);
  });

  it('gives the first piece while the server still holds the rest', async () => {
    const pause = hold();
    server.play(streams('Hello', pause.wait, ' there.'));
    const pieces = [];
    const response = aiEngine({ model }).generate({
      instructions: '',
      messages: [{ role: 'user', text: 'go' }],
      tools: [],
      maxOutputTokens: 9,
      signal: new AbortController().signal,
      onDelta: ({ text }) => pieces.push(text),
    });
    await eventually(() => expect(pieces).toEqual(['Hello']));
    pause.release();
    expect([(await response).text, pieces]).toEqual(['Hello there.', ['Hello', ' there.']]);
  });

  it('closes its connection when the message is cancelled', async () => {
    let closed = false;
    server.play((response) =>
      response.on('close', () => {
        closed = true;
      }),
    );
    const { chat } = await chatSystem({ model });
    await chat.submit({ text: 'go' });
    await eventually(() => expect(server.requests).toHaveLength(1));
    await chat.cancel({});
    await eventually(() => expect(closed).toBe(true));
  });
});
