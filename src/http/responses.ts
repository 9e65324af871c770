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

/** nginx would hold events back until its buffer is full, and so would whatever compresses them on their way. */
const STREAM_HEADERS = {
  ...SAFE_HEADERS,
  'content-type': 'text/event-stream',
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
};

/**
 * A stream is never silent for longer. So a proxy leaves it open, and a client can tell a hung service from a calm one.
 * The quick beat is for a person who watches: for 10,000 streams it would take a fifth of the host's thread.
 */
export const HEARTBEAT_MS = { usual: 15_000, quick: 3000 };
/** Nothing is sent on credentials that were last checked longer ago. */
const RECHECK_MS = 2000;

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

/** What a stream needs once its status has gone out. */
interface Streaming {
  /** Gives what the client may know of an error. */
  explain(thrown: unknown): HttpError;
  /** Throws if the request's credentials no longer hold. */
  recheck(): Promise<void>;
  heartbeatMs: number;
  headers: Record<string, string> | undefined;
}

/** The response for what a route returned. */
export function resultResponse(
  result: unknown,
  status: number | undefined,
  request: Incoming,
  streaming: Streaming,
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
    return new Response(eventStream(result, request, streaming), {
      status,
      headers: { ...STREAM_HEADERS, ...streaming.headers },
    });
  }
  if (request.headers.accept !== EXACT_JSON) return jsonResponse(status ?? 200, result);
  return respond(status ?? 200, { 'content-type': EXACT_JSON }, encodeValue(result, 'the result'));
}

const isAsyncIterable = (value: unknown): value is AsyncIterable<unknown> =>
  typeof value === 'object' && value !== null && Symbol.asyncIterator in value;

/** Server-sent events. The next value is asked for only when the client has taken the last, so none pile up here. */
function eventStream(values: AsyncIterable<unknown>, request: Incoming, streaming: Streaming): ReadableStream {
  const { explain, recheck, heartbeatMs } = streaming;
  const iterator = values[Symbol.asyncIterator]();
  let asked = false;
  let arrived: Promise<IteratorResult<unknown>> | undefined;
  let wake = (): void => {};
  let checkedAt = performance.now();
  let ended = false;

  /** `undefined` if it is time for a heartbeat. A race would leave something on the promise for each beat. */
  async function nextValue(): Promise<IteratorResult<unknown> | undefined> {
    if (!asked) {
      asked = true;
      const coming = Promise.resolve(iterator.next());
      const arrive = (): void => {
        arrived = coming;
        wake();
      };
      coming.then(arrive, arrive);
    }
    if (!arrived) {
      const beat = setTimeout(() => wake(), heartbeatMs).unref();
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
      clearTimeout(beat);
    }
    const result = arrived;
    if (result) [asked, arrived] = [false, undefined];
    return result;
  }

  async function pull(stream: ReadableStreamDefaultController): Promise<void> {
    const send = (text: string): void => stream.enqueue(Buffer.from(text));
    try {
      const result = await nextValue();
      if (!ended && performance.now() - checkedAt >= RECHECK_MS) {
        await recheck();
        checkedAt = performance.now();
      }
      if (ended) return;
      if (result?.done) stream.close();
      else send(result ? `data: ${toJson(result.value ?? null)}\n\n` : ':\n\n');
    } catch (thrown) {
      // The status has gone out already, so the error is the stream's last event.
      const { code, message, details } = explain(thrown);
      if (ended) return;
      send(`event: error\ndata: ${toJson({ code, message, ...details })}\n\n`);
      stream.close();
      await cancel();
    }
  }

  async function cancel(): Promise<void> {
    ended = true;
    wake();
    request.gone.abort();
    await iterator.return?.();
  }
  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
}
