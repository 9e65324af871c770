import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { fails, sendEvents, sendJson } from '../openai-server.js';
import { protocolAt } from './protocols.js';

/**
 * Speaks the protocol that a request's path names. Each entry of the script is a reply, as in protocols.ts, or a
 * function of the response and the protocol. A reply's `alter(events, protocol)` may change its stream.
 */
export async function startProviderServer() {
  const state = { script: [], requests: [] };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    state.requests.push(body);
    const protocol = protocolAt(request.url);
    const next = state.script.shift() ?? fails(400, 'the script has run out');
    if (typeof next === 'function') return next(response, protocol);
    const { alter = (events) => events, ...reply } = { id: state.requests.length, ...next };
    // So that a retry does not wait for seconds.
    response.setHeader('retry-after-ms', '1');
    if (body.stream || request.url.includes('alt=sse')) sendEvents(response, alter(protocol.events(reply), protocol));
    else sendJson(response, protocol.whole(reply));
  });
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
  return Object.assign(state, {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    play(...script) {
      Object.assign(state, { script, requests: [] });
    },
    /** The latest request's body, as text. */
    sent: () => JSON.stringify(state.requests.at(-1)),
    close() {
      server.closeAllConnections();
      server.close();
    },
  });
}
