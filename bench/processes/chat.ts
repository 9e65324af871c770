// The service of the streams suite.
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { createOpenAI } from '@ai-sdk/openai';
import { convertToModelMessages, type LanguageModel, streamText, type UIMessage } from 'ai';
import type { System } from 'callboard';
import { createHandler } from 'callboard/http';
import { httpChannel, startChannels } from 'callboard/llm';
import { type Place, startSystem } from '../contenders/callboard.js';
import { tokenOf, type Way } from '../streams/reply.js';
import { serve } from './child.js';

let system: System | undefined;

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
    const server = createServer(way === 'stream-text' ? plainRoute(model) : await channel(way, place, model, callers));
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
