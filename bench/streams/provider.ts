import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Pace, pieceOf, piecesOf } from './reply.js';

const event = (delta: object, finish_reason: string | null = null, more = {}): string => {
  const choices = [{ index: 0, delta, finish_reason }];
  return `data: ${JSON.stringify({ id: 'c', object: 'chat.completion.chunk', created: 1, model: 'local', choices, ...more })}\n\n`;
};

/** Speaks OpenAI's protocol. Its first piece comes at once, so all the time to it is the client's and the service's. */
export async function startProvider(pace: Pace): Promise<{ url: string; close(): Promise<void> }> {
  const pieces = Array.from({ length: piecesOf(pace) }, (_, index) => event({ content: pieceOf(index) }));
  const usage = { prompt_tokens: 100, completion_tokens: pieces.length };
  const last = `${event({}, 'stop', { usage })}data: [DONE]\n\n`;
  function answer(response: ServerResponse): void {
    let sent = 1;
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(pieces[0]);
    const timer = setInterval(() => {
      if (sent < pieces.length) response.write(pieces[sent++]);
      else response.end(last);
    }, 1000 / pace.piecesPerSecond);
    response.once('close', () => clearInterval(timer));
  }
  const server = createServer((request, response) => request.resume().once('end', () => answer(response)));
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    async close() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}
