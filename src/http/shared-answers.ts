import type { Route, RouteRequest } from './route.js';

const MAX_AGE_MS = 5000;
const MAX_KEPT = 100;

/**
 * Lets the pages that poll for the same thing cost the system one question. Only a request that says
 * `Cache-Control: max-age=N` takes part, so every other caller reads its own writes.
 */
export class SharedAnswers {
  readonly #kept = new Map<string, { askedAt: number; answer: Promise<unknown> }>();

  /** For a route whose answer is the same for every caller who may see it. */
  share(route: Route): Route {
    return { ...route, handle: (request) => this.#answer(route, request) };
  }

  /** For a route that changes what the shared ones show. */
  outdate(route: Route): Route {
    const handle = async (request: RouteRequest) => route.handle(request);
    return { ...route, handle: (request) => handle(request).finally(() => this.#kept.clear()) };
  }

  #answer(route: Route, request: RouteRequest): unknown {
    const seconds = Number(/\bmax-age=(\d+)/.exec(request.headers['cache-control'] ?? '')?.[1] ?? 0);
    if (seconds === 0) return route.handle(request);
    const key = `${route.path}?${request.query}`;
    const kept = this.#kept.get(key);
    if (kept && performance.now() - kept.askedAt < Math.min(seconds * 1000, MAX_AGE_MS)) return kept.answer;
    // Others may be waiting for the answer when the client that asked first has gone.
    const answer = Promise.resolve(route.handle({ ...request, signal: new AbortController().signal }));
    const entry = { askedAt: performance.now(), answer };
    if (!kept && this.#kept.size >= MAX_KEPT) return entry.answer;
    this.#kept.set(key, entry);
    const forget = (): unknown => this.#kept.get(key) === entry && this.#kept.delete(key);
    entry.answer.catch(forget);
    setTimeout(forget, MAX_AGE_MS).unref();
    return entry.answer;
  }
}
