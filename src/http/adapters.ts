import type { IncomingMessage, ServerResponse } from 'node:http';
import { parseMediaType } from '../event/media-type.js';
import type { Incoming } from './exchange.js';
import { WholeResponse } from './responses.js';

/** What Express and Connect add. */
type FrameworkRequest = IncomingMessage & { originalUrl?: string; body?: unknown };

export function fromNode(request: FrameworkRequest, response: ServerResponse): Incoming {
  const gone = new AbortController();
  response.once('close', () => response.writableEnded || gone.abort());
  const [path = '/', ...search] = (request.url ?? '/').split('?');
  const headers = request.headers as Record<string, string | undefined>;
  return {
    method: request.method ?? 'GET',
    path,
    fullPath: request.originalUrl?.split('?')[0] ?? path,
    query: new URLSearchParams(search.join('?')),
    headers: headers[':authority'] ? { ...headers, host: headers[':authority'] } : headers,
    body: bodyOf(request),
    gone,
  };
}

async function* bodyOf(request: FrameworkRequest): AsyncIterable<Uint8Array> {
  // Destroying the request of a refused body would cut off the answer that says why.
  if (!request.readableDidRead) return yield* request.iterator({ destroyOnReturn: false });
  const { body, headers } = request;
  const json = parseMediaType(headers['content-type'] ?? '').body === 'json';
  if (body instanceof Uint8Array) yield body;
  else if (json && body !== undefined) yield Buffer.from(JSON.stringify(body));
  else if (typeof body === 'string') yield Buffer.from(body);
  else throw new Error("a body parser has already read this request. Mount callboard's handler before it.");
}

export async function toNode(answer: Response, request: IncomingMessage, response: ServerResponse) {
  request.resume();
  if (answer instanceof WholeResponse) return void response.writeHead(answer.status, answer.fields).end(answer.content);
  const { status, headers, body } = answer;
  const cookies = headers.has('set-cookie') && { 'set-cookie': headers.getSetCookie() };
  response.writeHead(status, { ...Object.fromEntries(headers), ...cookies });
  if (!body || request.method === 'HEAD') {
    response.end();
    return discard(answer);
  }
  // The first piece of a stream may be long in coming.
  if (!headers.has('content-length')) response.flushHeaders();
  const reader = body.getReader();
  const left = (): void => void reader.cancel().catch(() => {});
  if (response.destroyed) return left();
  response.once('close', left);
  try {
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      if (!response.write(piece.value)) await drained(response);
    }
    response.end();
  } catch {
    // Only by a broken connection can the client tell that it does not have the whole body.
    response.destroy();
  } finally {
    response.off('close', left);
  }
}

function drained(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => resolve(void response.off('drain', done).off('close', done));
    if (response.destroyed) resolve();
    else response.on('drain', done).on('close', done);
  });
}

export function fromFetch({ url, method, headers, body, signal }: Request): Incoming {
  const { pathname, searchParams, host } = new URL(url);
  const gone = new AbortController();
  const abort = (): void => gone.abort();
  if (signal.aborted) abort();
  else signal.addEventListener('abort', abort);
  return {
    method,
    path: pathname,
    fullPath: pathname,
    query: searchParams,
    headers: { host, ...Object.fromEntries(headers) },
    body: body?.values({ preventCancel: true }) ?? [],
    gone,
  };
}

export function toFetch(answer: Response, { method }: Request): Response {
  const whole = answer instanceof WholeResponse ? answer : undefined;
  const body = whole ? (whole.content.length > 0 ? whole.content : null) : answer.body;
  if (method === 'HEAD') discard(answer);
  return new Response(method === 'HEAD' ? null : body, {
    status: answer.status,
    headers: whole?.fields ?? answer.headers,
  });
}

/** Ends the stream of a response whose body nobody will read. */
export function discard({ body }: Response): void {
  body?.cancel().catch(() => {});
}
