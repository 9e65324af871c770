import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { createMcpHandler, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { onTestFinished } from 'vitest';

/** Serves what `make` makes, by the protocol of 2025 with sessions, or else by that of 2026, which has none. */
export async function serveOverHttp(make, { sessions }: { sessions: boolean }) {
  const modern = createMcpHandler(make);
  const open = new Map();
  const served = {
    url: '',
    /** Each request's JSON-RPC method, or else its HTTP method. */
    requests: [] as string[],
    /** The sessions that have not been ended. */
    open,
    /** May answer a request in the server's place, or delay it. */
    intercept: (_method: string): Response | Promise<Response | undefined> | undefined => undefined,
    announce() {
      if (!sessions) modern.notify.toolsChanged();
      for (const { server } of open.values()) void server.sendToolListChanged();
    },
    restart() {
      open.clear();
      http.closeAllConnections();
    },
    stop: () => void http.close().closeAllConnections(),
  };
  async function fetch(request: Request) {
    const method = request.method === 'POST' ? (await request.clone().json()).method : request.method;
    served.requests.push(method);
    const answer = await served.intercept(method);
    if (answer) return answer;
    if (!sessions) return modern.fetch(request);
    const id = request.headers.get('mcp-session-id');
    if (id) return open.get(id)?.transport.handleRequest(request) ?? new Response('no such session', { status: 404 });
    const server = make();
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void open.set(id, { server, transport }),
      onsessionclosed: (id) => void open.delete(id),
    });
    await server.connect(transport);
    return transport.handleRequest(request);
  }
  const http = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  await once(http, 'listening');
  onTestFinished(served.stop);
  served.url = `http://127.0.0.1:${http.address().port}/mcp`;
  return served;
}
