import { jsonFault } from '../base/json-fault.js';
import { isRecord } from '../base/settings.js';
import { withExactIntegers } from '../event/json-integers.js';
import { HttpError, type Incoming } from './exchange.js';

/** All the bodies that are being read or handled at one time. */
export const MAX_HELD_BYTES = 64 * 2 ** 20;

export const full = (details?: Record<string, unknown>): HttpError =>
  new HttpError(429, 'FULL', 'the system is full. Send the same request again later; repeats are dropped.', details);

/** Reads requests' bodies, within a limit for each and one for all. */
export class Bodies {
  #heldBytes = 0;

  /** The body counts against the limit for all until `use` has ended. */
  async read<Result>(request: Incoming, maxBytes: number, use: (body: Buffer) => Promise<Result>): Promise<Result> {
    const { 'content-encoding': encoding = 'identity', 'content-length': declared } = request.headers;
    if (encoding.toLowerCase() !== 'identity') {
      throw new HttpError(415, 'UNSUPPORTED_MEDIA_TYPE', 'the body has a Content-Encoding. Send it uncompressed.');
    }
    checkSize(Number(declared), maxBytes);
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    try {
      for await (const chunk of request.body) {
        bytes += chunk.length;
        this.#heldBytes += chunk.length;
        checkSize(bytes, maxBytes);
        if (this.#heldBytes > MAX_HELD_BYTES) throw full();
        chunks.push(chunk);
      }
      return await use(Buffer.concat(chunks.splice(0)));
    } finally {
      this.#heldBytes -= bytes;
    }
  }
}

function checkSize(bytes: number, maxBytes: number): void {
  if (!(bytes > maxBytes)) return;
  throw new HttpError(413, 'LIMIT_EXCEEDED', `the body is over the limit of ${maxBytes} bytes. Split it up.`);
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** No body at all is an empty object. */
export function parseObject(body: Uint8Array): Record<string, unknown> {
  let value: unknown;
  let text = '{}';
  try {
    if (body.length > 0) text = utf8.decode(body);
    value = withExactIntegers(JSON.parse(text), text);
  } catch (error) {
    throw new HttpError(400, 'INVALID_REQUEST', `the body is not JSON in UTF-8: ${jsonFault(error, text)}`);
  }
  if (isRecord(value)) return value;
  throw new HttpError(400, 'INVALID_REQUEST', 'the body must be a JSON object.');
}
