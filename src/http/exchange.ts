import { statusOf } from '../base/error-status.js';
import { type ErrorCode, isCallboardError, quote } from '../base/errors.js';

/** Asked for in `Accept`, a result keeps its dates, maps and bytes, as `encodeValue` text. */
export const EXACT_JSON = 'application/vnd.callboard.value+json';

/** A request, whichever server took it. Unlike a `Request`, it costs little to make from one of `node:http`. */
export interface Incoming {
  method: string;
  /** Still percent-encoded. */
  path: string;
  /** The path that the client asked for, before a framework cut its mount point off. */
  fullPath: string;
  query: URLSearchParams;
  /** By lower-case name. */
  headers: Readonly<Record<string, string | undefined>>;
  body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
  /** Aborts when the client has gone, or a stream ends before its route does. Node makes its `signal` on first use. */
  gone: AbortController;
  /** Set if the path is none of this service's, and so may be the host program's. */
  foreign?: true;
}

export type HttpErrorCode =
  | ErrorCode
  | 'UNAUTHENTICATED'
  | 'FORBIDDEN'
  | 'INVALID_REQUEST'
  | 'METHOD_NOT_ALLOWED'
  | 'UNSUPPORTED_MEDIA_TYPE'
  | 'FULL'
  | 'INTERNAL';

/**
 * Thrown by a route or an authenticator, it becomes the response. Its message is shown to the client.
 *
 * @example
 * throw new HttpError(401, 'UNAUTHENTICATED', 'the session has expired. Sign in again.');
 */
export class HttpError extends Error {
  override readonly name = 'HttpError';

  constructor(
    readonly status: number,
    readonly code: HttpErrorCode,
    message: string,
    /** More fields for the response's body. */
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

/** `undefined` for a fault whose message is not for the client. */
export function asHttpError(error: unknown): HttpError | undefined {
  if (error instanceof HttpError) return error;
  if (!isCallboardError(error)) return undefined;
  const { code, message } = error;
  return new HttpError(statusOf(code), code, message);
}

/** For a client whose token may lack the right to a read that it can do without. */
export function unlessForbidden<Value>(reading: Promise<Value>): Promise<Value | undefined> {
  return reading.catch((error) => {
    if (isCallboardError(error) && (error.code as HttpErrorCode) === 'FORBIDDEN') return undefined;
    throw error;
  });
}

export const notFound = (path: string): HttpError =>
  new HttpError(404, 'NOT_FOUND', `there is nothing at ${quote(path)}.`);

export const wrongMethod = (method: string, allow: string): HttpError =>
  new HttpError(405, 'METHOD_NOT_ALLOWED', `this path takes ${allow}, not ${method}.`, { allow });

/** Hono would pass on a part that it cannot decode as it is. */
export function checkEncoding(path: string): void {
  for (const part of path.includes('%') ? path.split('/') : []) {
    try {
      decodeURIComponent(part);
    } catch {
      throw new HttpError(400, 'INVALID_REQUEST', `${quote(part)} in the path is not percent-encoded UTF-8.`);
    }
  }
}
