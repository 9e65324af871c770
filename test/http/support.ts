import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type RequestListener, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createHandler, type HandlerOptions } from 'callboard/http';
import { afterAll, onTestFinished } from 'vitest';
import { type ChildOptions, fromRoot, startCli } from '../cli/child.js';
import { startSystem } from '../support/systems.js';

export const AGENTS = fromRoot('test/http/fixtures/agents.js');

const RIGHTS = ['view', 'publish', 'approve', 'operate'] as const;

/** A token for each right, named for it, and `ana` with them all. */
export const tokenOf = (name: string): string => `${name}-0123456789abcdef`;
export const TOKENS = [
  ...RIGHTS.map((right) => ({ name: right, rights: [right] })),
  { name: 'ana', rights: RIGHTS },
].map((caller) => ({ ...caller, token: tokenOf(caller.name) }));

export const startAgents = () =>
  startSystem({
    agents: AGENTS,
    workers: 1,
    policy: () => ({ effect: 'require_approval', reason: 'a lockdown needs a person' }),
  });

const closers: (() => void)[] = [];
afterAll(() => {
  for (const close of closers) close();
});

export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  closers.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function handlerOf(system: any, options: HandlerOptions = {}) {
  const handler = createHandler(system, { tokens: TOKENS, logger: false, ...options });
  closers.push(handler.close);
  return handler;
}

export interface Call {
  /** Whose token to send; `null` sends none. */
  as?: string | null;
  method?: string;
  headers?: Record<string, string>;
  /** A plain object or an array is sent as JSON. */
  body?: unknown;
}

/** Not `fetch`, which will not send every header. */
export function call(
  url: string,
  { as = 'ana', body, method = body === undefined ? 'GET' : 'POST', headers }: Call = {},
) {
  const raw = body === undefined || typeof body === 'string' || body instanceof Uint8Array;
  const all = {
    ...(as && { authorization: `Bearer ${tokenOf(as)}` }),
    ...(!raw && { 'content-type': 'application/json' }),
    ...headers,
  };
  return new Promise<{ status: number; headers: IncomingHttpHeaders; text: string; json: any }>((resolve, reject) => {
    request(url, { method, headers: all }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      const json = text && response.headers['content-type']?.includes('json') ? JSON.parse(text) : undefined;
      resolve({ status: response.statusCode!, headers: response.headers, text, json });
    })
      .on('error', reject)
      // With a string, Node would write the headers in its encoding too.
      .end(typeof body === 'string' || !raw ? Buffer.from(raw ? (body as string) : JSON.stringify(body)) : body);
  });
}

/** Server-sent events, each as its text. The request ends with the test. */
export async function openStream(url: string, { as = 'ana', body, headers }: Call = {}) {
  const method = body === undefined ? 'GET' : 'POST';
  const sent = request(url, { method, headers: { authorization: `Bearer ${tokenOf(as!)}`, ...headers } });
  onTestFinished(() => void sent.destroy());
  const [response] = (await once(sent.end(JSON.stringify(body)), 'response')) as [IncomingMessage];
  const events = (async function* () {
    let rest = '';
    for await (const text of response.setEncoding('utf8')) {
      const whole = (rest + text).split('\n\n');
      rest = whole.pop()!;
      yield* whole;
    }
  })();
  const next = async () => (await events.next()).value as string;
  return {
    next,
    /** The next value, past any heartbeats. */
    async data(): Promise<any> {
      for (;;) {
        const text = await next();
        if (text !== ':') return JSON.parse(text.replace(/^data: /, ''));
      }
    },
    /** All until the stream ends. */
    async rest(): Promise<string[]> {
      const all: string[] = [];
      for await (const text of events) all.push(text);
      return all;
    },
  };
}

let lastId = 0;

export const event = (fields: object = {}) => ({
  specversion: '1.0' as const,
  id: `e${++lastId}`,
  source: '/test',
  type: 'echo.said',
  ...fields,
});

/** `callboard run`, once it is ready. */
export async function startService(args: string[], options?: ChildOptions) {
  const running = startCli(['run', ...args], { ...options, env: { CALLBOARD_WORKERS: '1', ...options?.env } });
  const [line] = await running.until(/^.*"msg":"ready".*$/m);
  return { ...running, ...(JSON.parse(line) as { url: string; tokenFile?: string }) };
}
