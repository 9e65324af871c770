import { CallboardError } from '../../base/errors.js';
import type { Route, RouteRequest } from '../../http/route.js';
import type { ModelFile } from '../engine/engine.js';
import type { UiMessage } from '../ui/protocol.js';
import type { Channel, ChannelHost } from './channel.js';
import { BUILT_IN } from './descriptors.js';
import { type ChatRequest, OPERATIONS, type Operation, Requests } from './requests.js';
import { answerPost } from './use-chat.js';

/** A channel that listens on no port of its own. {@link httpChannel} makes one. */
export interface HttpChannel extends Channel {
  /** For the `routes` of `createHandler`. */
  readonly routes: readonly Route[];
}

/** A message's files fit it in base64. */
const WITH_FILES = { maxBodyBytes: 32 * 2 ** 20 };
const UI_STREAM = { headers: { 'x-vercel-ai-ui-message-stream': 'v1' } };

function fieldsOf({ params: { agent, ...address }, query, json }: RouteRequest): object {
  const isNumber = (name: string, text: string): boolean =>
    ['waitMs', 'limit', 'before'].includes(name) && /^\d+$/.test(text);
  const given = Array.from(query, ([name, text]) => [name, isNumber(name, text) ? Number(text) : text]);
  return { ...Object.fromEntries(given), ...json(), ...address };
}

const requestOf = ({ params, caller, signal }: RouteRequest): ChatRequest => ({
  agent: params.agent!,
  caller: caller.name,
  gone: signal,
});

/** A browser shows only plain images. Anything else could be a page that runs with the service's origin. */
function fileResponse({ mediaType, filename, data }: ModelFile & { data: Uint8Array }): Response {
  const disposition = /^image\/(png|jpeg|gif|webp|avif)$/.test(mediaType) ? 'inline' : 'attachment';
  const name = encodeURIComponent((filename ?? '').toWellFormed()).replace(/['()*]/g, '_');
  const headers = {
    'content-type': mediaType,
    'content-length': String(data.length),
    'content-disposition': name ? `${disposition}; filename*=UTF-8''${name}` : disposition,
    'content-security-policy': "default-src 'none'; frame-ancestors 'none'; sandbox",
  };
  return new Response(data as Uint8Array<ArrayBuffer>, { headers });
}

/**
 * Conversations under `/api/chat/`, for callers with the right to `chat`. Each sees only their own. `/api/chat/<agent>` is
 * the `api` of the AI SDK's `useChat`.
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
  const route = (method: Route['method'], path: string, handle: Route['handle'], more?: Partial<Route>): Route => ({
    method,
    path: `/api/chat/:agent${path}`,
    right: 'chat',
    handle,
    ...more,
  });
  const run = (operation: Operation) => (request: RouteRequest) =>
    running().requests.answer(requestOf(request), OPERATIONS[operation](request.caller.name, fieldsOf(request)));

  const post: Route['handle'] = (request) =>
    running().requests.stream(requestOf(request), (chat, signal) =>
      answerPost(chat, request.caller.name, request.json(), signal),
    );
  const resume: Route['handle'] = (request) =>
    running().requests.stream(requestOf(request), (chat, signal) =>
      chat.resume({ conversation: request.params.conversation, caller: request.caller.name }, { signal }),
    );
  const file: Route['handle'] = (request) =>
    running().requests.answer(requestOf(request), async (chat) => {
      const { conversation, id } = request.params;
      return fileResponse(await chat.file({ conversation, caller: request.caller.name, id: id! }));
    });
  async function messages(request: RouteRequest): Promise<unknown> {
    const page = (await run('messages')(request)) as { messages: UiMessage[] };
    for (const part of page.messages.flatMap(({ parts }) => parts))
      if (part.type === 'file') part.url = request.path.replace(/messages$/, `files/${part.url}`);
    return page;
  }

  return {
    descriptor: BUILT_IN.http,
    routes: [
      route('POST', '', post, { ...UI_STREAM, ...WITH_FILES }),
      route('GET', '', run('list')),
      route('GET', '/:conversation', run('transcript')),
      route('DELETE', '/:conversation', run('delete')),
      route('GET', '/:conversation/stream', resume, UI_STREAM),
      route('GET', '/:conversation/messages', messages),
      route('POST', '/:conversation/messages', run('send'), WITH_FILES),
      route('GET', '/:conversation/messages/:id', run('get')),
      route('POST', '/:conversation/messages/:id/cancel', run('cancel')),
      route('POST', '/:conversation/cancel', run('cancel')),
      route('POST', '/:conversation/approvals/:id', run('confirm')),
      route('GET', '/:conversation/files/:id', file),
      { method: 'GET', path: '/api/channels', right: 'view', handle: () => running().host.list() },
    ],
    start(host) {
      started = { host, requests: new Requests(host) };
    },
  };
}
