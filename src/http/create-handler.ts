import type { IncomingMessage, ServerResponse } from 'node:http';
import type { System } from '../system/operations/system.js';
import { discard, fromFetch, fromNode, toFetch, toNode } from './adapters.js';
import { createApp } from './app.js';
import { History } from './history.js';
import { checkHandlerOptions, type HandlerOptions } from './options.js';

// The routes read a request from its `Incoming`. Hono must be given a `Request` too, and one for each would be made in vain.
const ANY_REQUEST = new Request('http://localhost');

/** Answers the HTTP requests for a system. {@link createHandler} makes one. */
export interface Handler {
  /** For `node:http` and Express. A path that is not the handler's goes to `next`, or is answered with 404. */
  (request: IncomingMessage, response: ServerResponse, next?: () => void): Promise<void>;
  /** For Hono and other servers that speak `Request` and `Response`. */
  fetch(request: Request): Promise<Response>;
  /** Ends the console's streams, and stops sampling the figures for its charts. The system is not stopped. */
  close(): void;
}

/**
 * The probes, metrics, event intake, operators' API and console of a system, for your own HTTP server.
 *
 * @example
 * const handler = createHandler(system, { tokens: [{ name: 'ana', rights: ['view', 'approve'], token }] });
 * createServer(handler).listen(8080, '127.0.0.1');
 */
export function createHandler<Module>(system: System<Module>, options: HandlerOptions): Handler {
  checkHandlerOptions(options);
  const history = new History(system as unknown as System);
  const closed = new AbortController();
  const app = createApp(system as unknown as System, history, closed.signal, options);
  history.start();
  async function handle(request: IncomingMessage, response: ServerResponse, next?: () => void): Promise<void> {
    const incoming = fromNode(request, response);
    const answer = await app.fetch(ANY_REQUEST, incoming);
    if (incoming.foreign && next) next();
    else if (response.headersSent) discard(answer);
    else await toNode(answer, request, response);
  }
  return Object.assign(handle, {
    fetch: async (request: Request) => toFetch(await app.fetch(ANY_REQUEST, fromFetch(request)), request),
    close() {
      history.close();
      closed.abort();
    },
  });
}
