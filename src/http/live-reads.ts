import { setTimeout } from 'node:timers/promises';
import { TrieRouter } from 'hono/router/trie-router';
import { quote } from '../base/errors.js';
import { checkSettings, custom, isRecord, rules } from '../base/settings.js';
import type { System } from '../system/operations/system.js';
import { type Caller, RIGHTS } from './access.js';
import { checkRight } from './callers.js';
import { checkEncoding, HttpError } from './exchange.js';
import type { Route, RouteRequest } from './route.js';
import { type Answer, type Read, SharedReads } from './shared-reads.js';

const MAX_READS = 32;
const MAX_PATH_LENGTH = 2 ** 16;
/** With `once`, a slow read is not waited for longer. The page asks again, and by then the answer may be there. */
const ONCE_MS = 1000;
/** A person or a page waits for these, however busy the system is. */
const URGENT = /^\/(readyz|api\/approvals)/;

const NO_BODY = { headers: {}, body: new Uint8Array(), json: () => ({}) };

const BODY_RULES = {
  reads: custom(
    (reads) =>
      isRecord(reads) &&
      Object.keys(reads).length <= MAX_READS &&
      Object.entries(reads).every(([path, tag]) => path.length <= MAX_PATH_LENGTH && typeof tag === 'string'),
    `an object with up to ${MAX_READS} paths, such as { "/api/nodes": "" }`,
  ),
  once: rules.boolean,
};

interface Body {
  /** For each path, the tag of the answer that the page already has. */
  reads: Record<string, string>;
  once?: boolean;
}

/** `POST /api/live`: the answers of several GET routes as one stream, with an event each time that one changes. */
export class LiveReads {
  readonly route: Route = {
    method: 'POST',
    path: '/api/live',
    right: RIGHTS,
    handle: (request) => this.#open(request),
  };
  readonly #shared = new SharedReads();
  readonly #router = new TrieRouter<Route>();

  constructor(
    system: System,
    private readonly closed: AbortSignal,
    private readonly explain: (path: string, thrown: unknown) => HttpError,
  ) {
    this.offer({ method: 'GET', path: '/readyz', right: RIGHTS, handle: () => system.readiness() });
    closed.addEventListener('abort', () => this.#shared.outdate());
  }

  /** For a route whose answer is the same for every caller who may see it. */
  offer(route: Route): Route {
    this.#router.add('GET', route.path, route);
    return route;
  }

  /** For a route that changes what the others show. */
  outdate(route: Route): Route {
    const handle = async (request: RouteRequest) => route.handle(request);
    return { ...route, handle: (request) => handle(request).finally(() => this.#shared.outdate()) };
  }

  #open(request: RouteRequest): unknown {
    // A page that went on trying over one connection would keep its server from closing.
    if (this.closed.aborted) return new Response(null, { status: 503, headers: { connection: 'close' } });
    const body = request.json();
    checkSettings('INVALID_OPTION', 'the body', body, BODY_RULES, ['reads']);
    const { reads, once = false } = body as unknown as Body;
    return this.#changes(reads, once, request);
  }

  #failed(path: string, thrown: unknown): Answer['says'] {
    const { status, code, message } = this.explain(path, thrown);
    return { error: { status, code, message } };
  }

  /** Throws if there is no such read, or the caller may not see it. */
  #readOf(name: string, caller: Caller): Read {
    const [path = '', ...search] = name.split('?');
    const [[match]] = this.#router.match('GET', path);
    if (!match) throw new HttpError(404, 'NOT_FOUND', `${quote(path)} is not a read that can be followed.`);
    const [route, parts] = match;
    checkEncoding(path);
    checkRight(caller, route.right);
    const params = Object.fromEntries(Object.entries(parts).map(([key, part]) => [key, decodeURIComponent(`${part}`)]));
    const request = { caller, path, params, query: new URLSearchParams(search.join('?')), ...NO_BODY };
    // Its own signal, because others may be waiting for the answer when the page that asked first has gone.
    const answer = async () => ({ value: await route.handle({ ...request, signal: new AbortController().signal }) });
    return { name, urgent: URGENT.test(path), ask: () => answer().catch((thrown) => this.#failed(path, thrown)) };
  }

  /** It goes on only as the page takes events, so a slow one skips to the latest answers. */
  async *#changes(tags: Body['reads'], once: boolean, { caller, signal: left }: RouteRequest): AsyncIterable<object> {
    const coming = new Map<string, Promise<readonly [string, Answer]>>();
    const expect = (path: string, answer: Promise<Answer>) =>
      coming.set(
        path,
        answer.then((one) => [path, one]),
      );
    for (const path of Object.keys(tags)) {
      try {
        expect(path, this.#shared.get(this.#readOf(path, caller)));
      } catch (thrown) {
        // The page can still show the rest.
        yield { path, tag: '', ...this.#failed(path, thrown) };
      }
    }
    const timeUp = once ? [setTimeout(ONCE_MS, undefined, { ref: false })] : [];
    while (coming.size > 0) {
      const first = await Promise.race([...coming.values(), ...timeUp]);
      if (!first || left.aborted || this.closed.aborted) return;
      const [path, { tag, says, next }] = first;
      // It goes to the back, so that a read which always changes does not hide the others.
      coming.delete(path);
      if (tag !== tags[path]) yield { path, tag, ...says };
      tags[path] = tag;
      if (!once) expect(path, next());
    }
  }
}
