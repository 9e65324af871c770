import { CallboardError } from '../../base/errors.js';
import type { Route, RouteRequest } from '../../http/route.js';
import type { Channel, ChannelHost } from './channel.js';
import { BUILT_IN } from './descriptors.js';
import { type Operation, Requests } from './requests.js';

/** A channel that listens on no port of its own. {@link httpChannel} makes one. */
export interface HttpChannel extends Channel {
  /** For the `routes` of `createHandler`. */
  readonly routes: readonly Route[];
}

const CONVERSATION = '/api/chat/:agent/:conversation';

function fieldsOf({ params: { agent, ...address }, query, json }: RouteRequest): object {
  const given = Object.fromEntries(query);
  const wait = /^\d+$/.test(given.waitMs ?? '') ? { waitMs: Number(given.waitMs) } : {};
  return { ...given, ...wait, ...json(), ...address };
}

/**
 * Conversations under `/api/chat/`, for callers with the right to `chat`. Each sees only their own.
 *
 * @example
 * const http = httpChannel();
 * await startChannels(system, [http]);
 * createServer(createHandler(system, { tokens, routes: http.routes })).listen(8080, '127.0.0.1');
 */
export function httpChannel(): HttpChannel {
  let started: { host: ChannelHost; requests: Requests } | undefined;
  function running(): NonNullable<typeof started> {
    if (started) return started;
    throw new CallboardError('STOPPED', 'the HTTP channel has not started. Give it to startChannels.');
  }
  const route = (method: Route['method'], path: string, operation: Operation): Route => ({
    method,
    path: CONVERSATION + path,
    right: 'chat',
    handle(request) {
      const { params, caller, signal: gone } = request;
      return running().requests.answer({
        operation,
        agent: params.agent!,
        caller: caller.name,
        fields: fieldsOf(request),
        gone,
      });
    },
  });
  return {
    descriptor: BUILT_IN.http,
    routes: [
      route('POST', '/messages', 'send'),
      route('GET', '/messages/:id', 'get'),
      route('POST', '/messages/:id/cancel', 'cancel'),
      route('POST', '/cancel', 'cancel'),
      route('GET', '', 'transcript'),
      { method: 'GET', path: '/api/channels', right: 'view', handle: () => running().host.list() },
    ],
    start(host) {
      started = { host, requests: new Requests(host) };
    },
  };
}
