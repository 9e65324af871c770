// The service of the streams suite.
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { createOpenAI, type OpenAIProvider } from '@ai-sdk/openai';
import { convertToModelMessages, type LanguageModel, streamText, type UIMessage } from 'ai';
import type { System } from 'callboard';
import { createHandler } from 'callboard/http';
import { httpChannel, startChannels } from 'callboard/llm';
import { type Place, startSystem } from '../contenders/callboard.js';
import { tokenOf, type Way } from '../streams/reply.js';
import { serve } from './child.js';

let system: System | undefined;

/** The least that a service on the AI SDK's providers can do. */
const bareRoute =
  (model: ReturnType<OpenAIProvider['chat']>): RequestListener =>
  async (request, response) => {
    const { messages } = (await json(request)) as { messages: UIMessage[] };
    const content = messages
      .at(-1)!
      .parts.filter((part) => part.type === 'text')
      .map(({ type, text }) => ({ type, text }));
    const { stream } = await model.doStream({ prompt: [{ role: 'user', content }] });
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for await (const part of stream)
      if (part.type === 'text-delta') response.write(`data: ${JSON.stringify(part)}\n\n`);
    response.end();
  };

const plainRoute =
  (model: LanguageModel): RequestListener =>
  async (request, response) => {
    const { messages } = (await json(request)) as { messages: UIMessage[] };
    streamText({ model, messages: await convertToModelMessages(messages) }).pipeUIMessageStreamToResponse(response);
  };

async function channel(home: 'embedded' | 'jetstream', place: Place, model: LanguageModel, callers: number) {
  system = await startSystem(place, { home, agents: 'chat', services: { model }, policy: () => ({ effect: 'allow' }) });
  const http = httpChannel();
  await startChannels(system, [http]);
  const tokens = Array.from({ length: callers }, (_, at) => ({
    name: `c${at}`,
    rights: ['chat'] as const,
    token: tokenOf(at),
  }));
  return createHandler(system, { tokens, routes: http.routes });
}

const methods = {
  /** Returns where to post. */
  async listen(way: Exclude<Way, 'provider'>, place: Place, baseURL: string, callers: number): Promise<string> {
    const model = createOpenAI({ baseURL, apiKey: 'none' }).chat('local');
    const routes = { 'do-stream': bareRoute, 'stream-text': plainRoute };
    const isOwn = way === 'embedded' || way === 'jetstream';
    const server = createServer(isOwn ? await channel(way, place, model, callers) : routes[way](model));
    await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}/api/chat/assistant`;
  },

  cpuMs(): number {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
};

export type ChatProcess = typeof methods;

serve(methods, () => system?.stop());
