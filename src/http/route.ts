import type { Caller, Right } from './access.js';

/** A request as a {@link Route} gets it, once the caller and the caller's right are checked. */
export interface RouteRequest {
  caller: Caller;
  /** As the client sent it, with any prefix. */
  path: string;
  /** The path's `:name` parts, decoded. */
  params: Readonly<Record<string, string>>;
  query: URLSearchParams;
  /** By lower-case name. */
  headers: Readonly<Record<string, string | undefined>>;
  body: Uint8Array;
  /** The body as a JSON object. Anything else is answered with 400. */
  json(): Record<string, unknown>;
  /** Aborts when the client has gone. */
  signal: AbortSignal;
}

/**
 * A route behind the handler's authentication, cross-site checks and size limit.
 *
 * @example
 * const lock: Route = {
 *   method: 'POST',
 *   path: '/api/doors/:door/lock',
 *   right: 'publish',
 *   handle: ({ params }) => system.ask('door', params.door!, { type: 'door.lock' }),
 * };
 */
export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Under `/api/`. A part such as `:id` matches any one part. */
  path: string;
  /** Of several, any one is enough. */
  right: Right | readonly Right[];
  /** The status of a success. By default 200, or 204 if there is no result. */
  status?: number | undefined;
  /** The largest body that it takes, unless the handler's `maxBodyBytes` is set. By default 8 MiB. */
  maxBodyBytes?: number | undefined;
  /** Added to a stream's. */
  headers?: Record<string, string> | undefined;
  /**
   * Its result is sent as JSON. An async iterable is streamed as server-sent events, each value as JSON, and a `Response` is
   * sent as it is. A thrown `HttpError` or `CallboardError` is answered with its status and message.
   */
  handle(request: RouteRequest): unknown;
}
