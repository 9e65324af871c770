import { encodeValue } from '../event/encode-value.js';
import { toJson } from '../event/to-json.js';
import { EXACT_JSON, type HttpError, type Incoming } from './exchange.js';

/** Every response has these, unless it sets them itself. */
const SAFE_HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

const JSON_TYPE = 'application/json; charset=utf-8';

/**
 * A response whose body is at hand. It keeps that and its headers beside it, for `node:http` to write as they are: making
 * a web stream and `Headers` of them, only to read those again, takes longer than most answers do.
 */
export class WholeResponse extends Response {
  constructor(
    status: number,
    readonly fields: Record<string, string>,
    readonly content: string | Uint8Array,
  ) {
    super(null, { status });
  }
}

export function respond(status: number, headers: Record<string, string>, body: string | Uint8Array = ''): Response {
  if ([204, 205, 304].includes(status)) return new WholeResponse(status, { ...SAFE_HEADERS, ...headers }, '');
  const length = String(Buffer.byteLength(body));
  return new WholeResponse(status, { ...SAFE_HEADERS, ...headers, 'content-length': length }, body);
}

export const jsonResponse = (status: number, value: unknown, headers: Record<string, string> = {}): Response =>
  respond(status, { 'content-type': JSON_TYPE, ...headers }, `${toJson(value)}\n`);

export function errorResponse({ status, code, message, details }: HttpError): Response {
  const headers: Record<string, string> = {};
  if (status === 401) headers['www-authenticate'] = 'Bearer realm="callboard"';
  if (status === 405) headers.allow = String(details.allow);
  if (status === 429 || status === 503) headers['retry-after'] = '1';
  return jsonResponse(status, { code, message, ...details }, headers);
}

/** The response for what a route returned. `explain` gives what the client may know of an error in mid-stream. */
export function resultResponse(
  result: unknown,
  status: number | undefined,
  { headers: { accept } }: Incoming,
  explain: (thrown: unknown) => HttpError,
): Response {
  if (result === undefined) return respond(status ?? 204, {});
  if (result instanceof Response) {
    const response = new Response(result.body, result);
    for (const [name, value] of Object.entries(SAFE_HEADERS)) {
      if (!response.headers.has(name)) response.headers.set(name, value);
    }
    return response;
  }
  if (isAsyncIterable(result)) {
    const headers = { ...SAFE_HEADERS, 'content-type': 'text/event-stream' };
    return new Response(eventStream(result, explain), { status, headers });
  }
  if (accept !== EXACT_JSON) return jsonResponse(status ?? 200, result);
  return respond(status ?? 200, { 'content-type': EXACT_JSON }, encodeValue(result, 'the result'));
}

const isAsyncIterable = (value: unknown): value is AsyncIterable<unknown> =>
  typeof value === 'object' && value !== null && Symbol.asyncIterator in value;

/** Server-sent events. The next value is asked for only when the client has taken the last, so none pile up here. */
function eventStream(values: AsyncIterable<unknown>, explain: (thrown: unknown) => HttpError): ReadableStream {
  const iterator = values[Symbol.asyncIterator]();
  let left = false;
  async function pull(stream: ReadableStreamDefaultController): Promise<void> {
    const send = (text: string): void => stream.enqueue(Buffer.from(text));
    try {
      const { done, value } = await iterator.next();
      if (left) return;
      if (done) stream.close();
      else send(`data: ${toJson(value ?? null)}\n\n`);
    } catch (thrown) {
      // The status has gone out already, so the error is the stream's last event.
      const { code, message, details } = explain(thrown);
      if (left) return;
      send(`event: error\ndata: ${toJson({ code, message, ...details })}\n\n`);
      stream.close();
      await iterator.return?.();
    }
  }
  async function cancel(): Promise<void> {
    left = true;
    await iterator.return?.();
  }
  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
}
