import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { loadProviders } from './sdks.js';
import { startProviderServer } from './server.js';

const server = await startProviderServer();
afterAll(() => server.close());
const providers = await loadProviders(server.url);

const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');
const photo = { id: 'f1', mediaType: 'image/png', filename: 'door.png', size: PNG.length, data: new Uint8Array(PNG) };
const report = { id: 'f2', mediaType: 'application/pdf', filename: 'a.pdf', size: 5, data: Buffer.from('%PDF-') };
const instructions = 'You look after a building.';
const questions = ['Is the lobby safe?', 'And the roof?'];

const tools = {
  read_sensor: {
    description: 'Reads a sensor.',
    input: z.object({
      room: z.string().describe('Its name'),
      unit: z.enum(['C', 'F']).optional(),
      range: z.object({ from: z.number().int(), to: z.number().nullable() }).optional(),
    }),
    run: ({ room }) => ({ room, celsius: 21.5, alarms: [] }),
  },
  read_note: { description: 'Reads a note.', input: z.object({}), run: () => 'All "quiet".' },
};

const script = (...more) => [
  {
    parts: [
      { reasoning: 'Two things to check. ' },
      { text: 'Let me look.' },
      { tool: 'read_sensor', input: { room: 'lobby', unit: 'C' } },
      { tool: 'read_note', input: {} },
    ],
  },
  { parts: [{ reasoning: 'Once more.' }, { tool: 'read_sensor', input: { room: 'hall' } }, ...more] },
  { parts: [{ reasoning: 'Nothing is wrong.' }, { text: 'It is safe.' }] },
  {
    parts: [{ text: 'Checking.' }, { reasoning: 'The same again.' }, { tool: 'read_sensor', input: { room: 'roof' } }],
  },
  { parts: [{ text: 'So is the roof.' }] },
];

/** What the provider is sent when the SDK runs the conversation itself. */
async function bySdk({ ai, major, model, settings }, replies, { stream, files = [], more = {} }) {
  server.play(...replies);
  const own = Object.entries(tools).map(([name, { description, input, run }]) => [
    name,
    { description, inputSchema: input, execute: run },
  ]);
  const messages = [];
  for (const [turn, text] of questions.entries()) {
    const parts =
      turn > 0 ? [] : files.map(({ mediaType, filename, data }) => ({ type: 'file', mediaType, filename, data }));
    messages.push({ role: 'user', content: [{ type: 'text', text }, ...parts] });
    const result = await (stream ? ai.streamText : ai.generateText)({
      ...settings,
      model,
      system: instructions,
      messages,
      tools: { ...Object.fromEntries(own), ...more },
      maxOutputTokens: 4096,
      stopWhen: ai.stepCountIs(10),
    });
    messages.push(...(major === 6 ? (await result.response).messages : await result.responseMessages));
  }
  expect(server.requests).toHaveLength(replies.length);
  return server.requests;
}

/** The same through the engine, with what it returns stored as JSON between steps. */
async function byEngine({ ai, llm, model, settings }, replies, { stream, files, more = {} }) {
  server.play(...replies);
  const engine = llm.aiEngine({ model, settings });
  const all = { ...tools, ...more };
  const offered = Object.entries(all).map(([name, { description, input }]) => ({
    name,
    description,
    inputSchema: ai.asSchema(input).jsonSchema,
  }));
  const request = { instructions, tools: offered, maxOutputTokens: 4096, signal: new AbortController().signal };
  const messages = [];
  for (const [turn, question] of questions.entries()) {
    messages.push({ role: 'user', text: question, files: turn === 0 ? files : [] });
    while (messages.at(-1).role !== 'assistant') {
      const { text, toolCalls, engineData } = await engine.generate({
        ...request,
        messages,
        onDelta: stream && (() => {}),
      });
      messages.push(JSON.parse(JSON.stringify({ role: 'assistant', text, toolCalls, engineData })));
      // The last call ends first.
      for (const { id: callId, tool, input } of toolCalls.toReversed()) {
        const output = all[tool].run(input);
        const content =
          typeof output === 'string' ? { content: output } : { content: JSON.stringify(output), format: 'json' };
        messages.push({ role: 'tool', callId, tool, ...content, ...all[tool].result });
      }
    }
  }
  return server.requests;
}

/** A tool that fails and one that returns files, for the SDK and for the engine. */
function moreTools({ major, api }) {
  const part = ({ mediaType, filename, data: bytes }) => {
    const data = Buffer.from(bytes).toString('base64');
    if (major === 7) return { type: 'file', mediaType, filename, data: { type: 'data', data } };
    return mediaType === 'image/png'
      ? { type: 'image-data', mediaType, data }
      : { type: 'file-data', mediaType, filename, data };
  };
  const input = z.object({});
  const fail = { input, run: () => 'offline', result: { format: 'error' } };
  const look = { input, run: () => 'The door.', result: { files: [photo, report] } };
  const toModelOutput = () => ({
    type: 'content',
    value: [{ type: 'text', text: 'The door.' }, part(photo), part(report)],
  });
  // With chat completions the SDK would send files as text, and there the engine differs on purpose.
  const sees = !['chat', 'compatible'].includes(api);
  return {
    engine: { fail, ...(sees && { look }) },
    sdk: {
      fail: { inputSchema: input, execute: () => Promise.reject('offline') },
      ...(sees && { look: { inputSchema: input, execute: look.run, toModelOutput } }),
    },
  };
}

describe.each(providers)('what %s is sent', (_, provider) => {
  it.each([
    ['whole', undefined],
    ['streamed', true],
  ])("equals what the SDK's own loop sends, with replies that come %s", async (_, stream) => {
    const { engine, sdk } = moreTools(provider);
    const replies = script(...Object.keys(engine).map((tool) => ({ tool, input: {} })));
    const files = [photo, report];
    const expected = await bySdk(provider, replies, { stream, files, more: sdk });
    expect(await byEngine(provider, replies, { stream, files, more: engine })).toEqual(expected);
    if (['responses, unstored', 'anthropic', 'google'].includes(provider.api)) {
      for (const step of [1, 2, 3, 4]) expect(server.sent()).toContain(`signed_${step}_`);
    }
  });

  it('is the same from a chat agent, across a restart', async () => {
    const { core, llm, testing, model, settings } = provider;
    const expected = await bySdk(provider, script(), {});
    server.play(...script());
    const agent = llm.defineChatAgent({
      name: 'assistant',
      instructions,
      engine: llm.aiEngine({ model, settings, stream: false }),
      tools: Object.entries(tools).map(([name, tool]) => core.defineTool({ name, ...tool })),
    });
    const system = await testing.createTestSystem({ agents: [agent], policy: () => ({ effect: 'allow' }) });
    onTestFinished(() => system.stop({ timeoutMs: 0 }));
    for (const text of questions) {
      expect((await llm.createOrchestrator(system, 'assistant').handle({ text })).status).toBe('answered');
      await system.restart();
    }
    expect(server.requests).toEqual(expected);
  });
});
