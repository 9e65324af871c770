import { afterAll, describe, expect, it } from 'vitest';
import { z } from 'zod';
import { fails, hold, sendJson } from '../openai-server.js';
import { loadProviders } from './sdks.js';
import { startProviderServer } from './server.js';

// Some tests give providers cause for warnings.
globalThis.AI_SDK_LOG_WARNINGS = false;
const server = await startProviderServer();
afterAll(() => server.close());
const providers = await loadProviders(server.url);
const only = (api) => providers.filter(([, provider]) => provider.api === api);

const question = { role: 'user', text: 'Go.' };
const tools = [{ name: 'note.read', description: 'Reads.', inputSchema: { type: 'object', properties: {} } }];
const say = (text, rest) => ({ parts: [{ text }], ...rest });
const reads = (note) => ({ tool: 'note_read', input: { note } });
const thinksAndCalls = {
  id: 1,
  parts: [{ reasoning: 'I must look.' }, { text: 'The code is 1234.' }, reads('first'), reads('second')],
};
const resultOf = ({ id, tool }, rest) => ({ role: 'tool', callId: id, tool, content: 'done', ...rest });
const file = (mediaType, text) => ({ id: 'f1', mediaType, size: text.length, data: Buffer.from(text) });

function ask({ llm, model, settings }, request = {}, options = {}) {
  const { signal } = new AbortController();
  const usual = { instructions: '', messages: [question], tools, maxOutputTokens: 4096, signal };
  return llm.aiEngine({ model, settings, ...options }).generate({ ...usual, ...request });
}

function listener() {
  const deltas = [];
  const joined = (kind) => deltas.flatMap(({ type, text }) => (type === kind ? [text] : [])).join('');
  return { deltas, joined, onDelta: (delta) => deltas.push(delta) };
}

/** Gets a reply, and sends it back as `edit` leaves it. Returns the text of that second request. */
async function sendBack(provider, reply, edit, result) {
  server.play(reply, say('ok'));
  const { text, toolCalls, engineData } = await ask(provider);
  const message = { role: 'assistant', text, toolCalls, engineData, ...edit({ text, toolCalls }) };
  const after = message.toolCalls.length > 0 ? message.toolCalls.map((call) => resultOf(call, result)) : [question];
  await ask(provider, { messages: [question, message, ...after] });
  return server.sent();
}

describe.each(providers)('the default engine with %s', (_, provider) => {
  const { api, model, ai } = provider;

  it('streams text and reasoning, and returns what it would have without a stream', async () => {
    server.play(thinksAndCalls, thinksAndCalls);
    const { deltas, joined, onDelta } = listener();
    const { engineData, ...whole } = await ask(provider);
    const { engineData: streamedData, ...streamed } = await ask(provider, { onDelta });
    expect(streamed).toEqual(whole);
    for (const data of [engineData, streamedData]) expect(data).toStrictEqual(JSON.parse(JSON.stringify(data)));
    expect(whole).toEqual({
      text: 'The code is 1234.',
      toolCalls: ['first', 'second'].map((note) => ({ id: expect.any(String), tool: 'note.read', input: { note } })),
      usage: {
        inputTokens: 100,
        cachedInputTokens: 60,
        outputTokens: 30,
        ...(api !== 'anthropic' && { reasoningTokens: 20 }),
      },
      model: { provider: model.provider, id: model.modelId },
    });
    expect([joined('text'), joined('reasoning')]).toEqual([whole.text, api === 'chat' ? '' : 'I must look.']);
    expect(deltas.length).toBeGreaterThan(3);
  });

  it.each([
    ['length', 'length'],
    ['filter', 'content-filter'],
  ])('says that a reply was cut by %s', async (end, cut) => {
    for (const onDelta of [undefined, () => {}]) {
      server.play(say('Half a', { end }));
      expect(await ask(provider, { onDelta })).toMatchObject({ text: 'Half a', cut });
    }
  });

  const half = (events) =>
    events.slice(
      0,
      events.findIndex((event) => JSON.stringify(event).includes('" three"')),
    );
  it.each([
    ['is cut off', (events) => [...half(events), (response) => response.socket.end()]],
    ['ends early', half],
    ['has an error', (events, protocol) => [...half(events), protocol.error('overloaded'), ...events.slice(-2)]],
  ])('starts again, and in the end fails, if a stream %s', async (_, alter) => {
    const broken = say('one two three four', { alter });
    const { deltas, onDelta } = listener();
    server.play(broken, say('Whole.'), broken, broken);
    expect((await ask(provider, { onDelta })).text).toBe('Whole.');
    expect(deltas.map(({ type, text }) => text ?? type)).toEqual(['one', ' two', 'restart', 'Whole.']);
    await expect(ask(provider, { onDelta }, { retries: 1 })).rejects.toMatchObject({
      code: 'MODEL_FAILED',
      message: expect.stringContaining('after 2 attempts'),
    });
  });

  it('gives pieces while the stream is open, and closes it when it is aborted', async () => {
    const pause = hold();
    let closed;
    const watch = (response) => {
      closed = new Promise((resolve) => response.on('close', resolve));
    };
    server.play(say('one two three', { alter: (events) => [watch, ...half(events), pause.wait] }));
    const abort = new AbortController();
    const reason = new Error('cancelled');
    await expect(ask(provider, { signal: abort.signal, onDelta: () => abort.abort(reason) })).rejects.toBe(reason);
    await closed;
    expect(server.requests).toHaveLength(1);
  });

  it('asks again without a stream, and from then on, if the server answers with plain JSON', async () => {
    const plain = (response, protocol) => sendJson(response, protocol.whole({ id: 1, ...say('Whole.') }));
    server.play(plain, plain, plain);
    const engine = provider.llm.aiEngine({ model });
    const sameEngine = { llm: { aiEngine: () => engine } };
    for (const requests of [2, 3]) {
      expect((await ask(sameEngine, { onDelta() {} })).text).toBe('Whole.');
      expect(server.requests).toHaveLength(requests);
    }
  });

  it('sends an edited text, and neither the original nor a reference to it', async () => {
    const final = { id: 1, parts: thinksAndCalls.parts.slice(0, 2) };
    for (const reply of [thinksAndCalls, final]) {
      const sent = await sendBack(provider, reply, () => ({ text: 'The code is secret.' }));
      expect(sent).toContain('The code is secret.');
      expect(sent).not.toMatch(/1234|msg_1|rs_1/);
      if (reply !== final && ['anthropic', 'google'].includes(api)) expect(sent).toContain('signed_1');
    }
  });

  it('sends the calls as they now are, with their signatures', async () => {
    const sent = await sendBack(provider, thinksAndCalls, ({ toolCalls: [first] }) => ({
      toolCalls: [{ ...first, id: 'mended', input: { note: 'hidden' } }],
    }));
    expect(sent).toMatch(/mended.*hidden|hidden.*mended/);
    expect(sent).not.toMatch(/first|second|fc_1/);
    if (['responses, unstored', 'anthropic', 'google'].includes(api)) expect(sent).toContain('signed_1');
  });

  it('leaves out a message of which only reasoning is left', async () => {
    const reply = { id: 1, parts: [{ reasoning: 'I must look.' }, reads('first')] };
    expect(await sendBack(provider, reply, () => ({ toolCalls: [] }))).not.toMatch(/must look|rs_1|first/);
  });

  it("gives the model a tool's image as an image", async () => {
    const image = file('image/png', 'these are pixels');
    const base64 = image.data.toString('base64').replace(/=+$/, '');
    for (const format of [undefined, 'error']) {
      const sent = await sendBack(provider, { parts: [reads('a')] }, () => ({}), { files: [image], format });
      expect(sent).toMatch(new RegExp(`"(data":"|(image_)?url":"data:image/png;base64,)${base64}=*"`));
      expect(sent.split(base64)).toHaveLength(2);
    }
  });

  it('goes on with files of a type that the provider refuses, or that are gone', async () => {
    const files = [
      file('text/csv', 'room,celsius'),
      file('application/zip', 'PK'),
      { ...file('image/png', ''), data: undefined },
    ];
    server.play(say('ok'));
    expect((await ask(provider, { messages: [{ role: 'user', text: '', files }] })).text).toBe('ok');
    expect(server.sent()).toMatch(new RegExp(`room,celsius|${files[0].data.toString('base64')}`));
    expect(server.sent()).toContain('no longer available');
    expect(server.sent()).not.toContain('"text":""');
  });

  it('asks for a call or for JSON as the SDK does, and returns whatever comes', async () => {
    const schema = ai.asSchema(z.object({ safe: z.boolean() }));
    const { settings } = provider;
    const common = { ...settings, model, prompt: 'Go.', maxOutputTokens: 4096 };
    const offered = { note_read: { description: 'Reads.', inputSchema: ai.jsonSchema(tools[0].inputSchema) } };
    server.play({ parts: [reads('a')] }, say('No.'), say('{"safe":true}'), say('{"safe":'));
    await ai.generateText({ ...common, tools: offered, toolChoice: 'required' });
    expect(await ask(provider, { toolChoice: 'required' })).toMatchObject({ text: 'No.', toolCalls: [] });
    await ai.generateText({ ...common, output: ai.Output.object({ schema }) });
    expect((await ask(provider, { tools: [], outputSchema: schema.jsonSchema })).text).toBe('{"safe":');
    expect([server.requests[1], server.requests[3]]).toEqual([server.requests[0], server.requests[2]]);
  });

  it('knows that the context is too long from a refusal or from within a stream', async () => {
    const message = 'Your input exceeds the context window of this model.';
    server.play(fails(400, message), say('a', { alter: (events, protocol) => [events[0], protocol.error(message)] }));
    for (const onDelta of [undefined, () => {}])
      await expect(ask(provider, { onDelta })).rejects.toMatchObject({ code: 'CONTEXT_TOO_LONG' });
    expect(server.requests).toHaveLength(2);
  });
});

describe.each(only('chat'))('the default engine with %s', (_, provider) => {
  const { ai, model } = provider;

  it.each([
    [400, "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens."],
    [400, 'prompt is too long: 213462 tokens > 200000 maximum'],
    [400, 'input length and `max_tokens` exceed context limit: 198000 + 4096 > 200000'],
    [400, 'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).'],
    [400, 'The decoder prompt (length 5000) is longer than the maximum model length of 4096.'],
    [400, 'Input is too long for requested model.'],
    [500, 'the request exceeds the available context size, try increasing it'],
    [500, 'the input length exceeds the context length'],
    [413, 'Request Entity Too Large'],
  ])('does not send again what got %i "%s"', async (status, message) => {
    server.play(fails(status, message));
    await expect(ask(provider)).rejects.toMatchObject({
      code: 'CONTEXT_TOO_LONG',
      message: expect.stringContaining(message),
    });
    expect(server.requests).toHaveLength(1);
  });

  it.each([
    [429, 'Too many tokens a minute. Reduce the length of the messages, or wait.'],
    [400, "Invalid 'tools[0].function.name': string too long."],
    [504, 'context deadline exceeded'],
  ])('does not take %i "%s" for a full context', async (status, message) => {
    server.play(fails(status, message));
    await expect(ask(provider, {}, { retries: 0 })).rejects.toMatchObject({ code: 'MODEL_FAILED' });
  });

  it('does not stream around the middleware of a wrapped model, unless it is told to', async () => {
    const wrapGenerate = async ({ doGenerate }) => ({
      ...(await doGenerate()),
      content: [{ type: 'text', text: 'Guarded.' }],
    });
    const guarded = ai.wrapLanguageModel({ model, middleware: { wrapGenerate } });
    const { deltas, onDelta } = listener();
    server.play(say('Raw.'), say('Raw.'), say('Raw.'));
    expect((await ask(provider, { onDelta }, { model: () => guarded })).text).toBe('Guarded.');
    await ask(provider, { onDelta }, { stream: false });
    expect(deltas).toEqual([]);
    await ask(provider, { onDelta }, { model: guarded, stream: true });
    expect(deltas).toEqual([{ type: 'text', text: 'Raw.' }]);
  });

  it('keeps two calls apart that share an id', async () => {
    server.play({ parts: ['a', 'b'].map((note) => ({ ...reads(note), callId: 'same' })) });
    const { toolCalls } = await ask(provider);
    expect(toolCalls.map(({ id, input }) => [id, input.note])).toEqual([
      ['same', 'a'],
      ['same_1', 'b'],
    ]);
  });

  it('sends a result as text once it is no longer JSON', async () => {
    await sendBack(provider, { parts: [reads('a')] }, () => ({}), { content: '{"a": … [cut]', format: 'json' });
    expect(server.requests[1].messages.at(-1).content).toBe('{"a": … [cut]');
  });

  it('downloads no file that is given by its URL', async () => {
    server.play(say('ok'));
    const files = [{ id: 'f1', mediaType: 'application/pdf', size: 1, data: `${server.url}/a.pdf` }];
    await expect(ask(provider, { messages: [{ ...question, files }] })).rejects.toThrow('downloads nothing');
    expect(server.requests).toEqual([]);
  });

  it("gives no model's name to the SDK, which would send the conversation to its gateway", async () => {
    await expect(ask(provider, {}, { model: () => undefined })).rejects.toThrow("not a provider's model");
  });
});

describe.each(only('anthropic'))('the default engine with %s', (_, provider) => {
  it('knows from the stop reason that the context is too long', async () => {
    for (const onDelta of [undefined, () => {}]) {
      server.play(say('Half', { end: 'model_context_window_exceeded' }));
      await expect(ask(provider, { onDelta })).rejects.toMatchObject({ code: 'CONTEXT_TOO_LONG' });
    }
  });

  it('sends back the reasoning that release 0.1.0 stored', async () => {
    const engineData = [{ type: 'reasoning', text: 'Hm.', providerOptions: { anthropic: { signature: 'old' } } }];
    const call = { id: 'c1', tool: 'note.read', input: {} };
    server.play(say('ok'));
    await ask(provider, {
      messages: [question, { role: 'assistant', text: 'Wait.', toolCalls: [call], engineData }, resultOf(call)],
    });
    expect(server.requests[0].messages[1].content).toEqual([
      { type: 'thinking', thinking: 'Hm.', signature: 'old' },
      { type: 'text', text: 'Wait.' },
      { type: 'tool_use', id: 'c1', name: 'note_read', input: {} },
    ]);
  });
});

describe.each(only('google'))('the default engine with %s', (_, provider) => {
  it("sends back the call's signature that release 0.1.0 stored", async () => {
    const call = { id: 'c1', tool: 'note.read', input: {}, engineData: { google: { thoughtSignature: 'old' } } };
    server.play(say('ok'));
    await ask(provider, { messages: [question, { role: 'assistant', text: '', toolCalls: [call] }, resultOf(call)] });
    expect(server.requests[0].contents[1].parts).toMatchObject([
      { functionCall: { name: 'note_read' }, thoughtSignature: 'old' },
    ]);
  });

  it('still has a signature on the first call when the signed one was withdrawn', async () => {
    await sendBack(provider, thinksAndCalls, ({ toolCalls }) => ({ toolCalls: toolCalls.slice(1) }));
    expect(server.requests[1].contents[1].parts.at(-1)).toHaveProperty('thoughtSignature');
  });
});
