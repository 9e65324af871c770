import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

const HTML = '<!doctype html><title>Chat</title><div id="root"></div><script type="module" src="/chat.js"></script>';

/** Serves the page, and passes `/api/` to the first of `nodes` that takes a connection. `streams` has who served each. */
export async function startProxy(script: string, nodes: { label: string; url: string }[]) {
  const proxy = { url: '', nodes, streams: [] as string[] };
  const server = createServer(async (request, response) => {
    const { url, method, headers } = request;
    if (url === '/chat.js') return response.writeHead(200, { 'content-type': 'text/javascript' }).end(script);
    if (!url.startsWith('/api/')) return response.writeHead(200, { 'content-type': 'text/html' }).end(HTML);
    const body = await buffer(request);
    for (const node of proxy.nodes) {
      const sent = forward(node.url + url, { method, headers, agent: false }).end(body);
      const [answer] = await once(sent, 'response').catch(() => []);
      if (!answer) continue;
      if (answer.headers['content-type'] === 'text/event-stream') proxy.streams.push(node.label);
      // If either side is cut, so is the other.
      sent.on('error', () => {});
      return pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {});
    }
    response.writeHead(502).end('no node answers');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
