import { type Context, Hono } from 'hono';
import { TrieRouter } from 'hono/router/trie-router';
import { messageOf } from '../base/errors.js';
import { type Logger, loggerFor, throttled } from '../base/log.js';
import { MAX_MESSAGE_BYTES } from '../event/limits.js';
import type { System } from '../system/operations/system.js';
import { type Caller, tokenAuthenticator } from './access.js';
import { apiRoutes } from './api-routes.js';
import { Bodies, parseObject } from './bodies.js';
import { Callers, checkRight, checkUnchanged } from './callers.js';
import { CONSOLE_FILE, consoleFile, consolePage } from './console-files.js';
import { eventsRoute } from './events-route.js';
import { asHttpError, checkEncoding, HttpError, type Incoming, notFound, wrongMethod } from './exchange.js';
import type { History } from './history.js';
import { LiveReads } from './live-reads.js';
import { metricsPage } from './metrics-page.js';
import type { HandlerOptions } from './options.js';
import { errorResponse, HEARTBEAT_MS, jsonResponse, respond, resultResponse } from './responses.js';
import type { Route } from './route.js';
import { consent, isHandshake, tokenInQuery } from './webhook.js';

interface Env {
  Bindings: Incoming;
  /** `allowed` has the methods of the routes that the path matches. */
  Variables: { caller: Caller; allowed: Set<string> };
}

/** All the service's routes. It knows no server: each request comes with its {@link Incoming}. */
export function createApp(system: System, history: History, closed: AbortSignal, options: HandlerOptions): Hono<Env> {
  const { tokens = [], authenticators = [], routes = [], waitMs = 2000, allowedHosts = [] } = options;
  const prefix = options.prefix?.replace(/\/$/, '') ?? '';
  const callers = new Callers([tokenAuthenticator(tokens, 'createHandler: tokens'), ...authenticators], allowedHosts);
  const bodies = new Bodies();
  const logger = throttled(loggerFor(options.logger), Date.now);
  const events = eventsRoute(system, waitMs);
  const live = new LiveReads(system, closed, (path, thrown) =>
    failure(logger, { method: 'GET', path, gone: { signal: closed } }, thrown),
  );
  // The path is matched as it was sent. A URL would resolve ".." in it, and so reach what a proxy in front had ruled out.
  const app = new Hono<Env>({ router: new TrieRouter(), getPath: (_, given) => given!.env!.path });

  /** Adds a page that needs no credentials. */
  function open(path: string, page: (request: Incoming, c: Context<Env>) => Response | Promise<Response>): void {
    app.all(prefix + path, (c) => {
      if (methodOf(c.env) !== 'GET') throw wrongMethod(c.env.method, 'GET');
      return page(c.env, c);
    });
  }

  /** The same, for one that is served only under a known host name. */
  const openToKnown: typeof open = (path, page) =>
    open(path, (request, c) => {
      callers.checkHost(request);
      return page(request, c);
    });

  async function run(route: Route, c: Context<Env>): Promise<Response> {
    const { env: request } = c;
    const { path, query, headers, gone } = request;
    const caller = c.get('caller');
    checkEncoding(path);
    checkRight(caller, route.right);
    const params = c.req.param() as Record<string, string>;
    const result = await bodies.read(
      request,
      options.maxBodyBytes ?? route.maxBodyBytes ?? MAX_MESSAGE_BYTES,
      async (body) =>
        route.handle({
          caller,
          path: request.fullPath,
          params,
          query,
          headers,
          get signal() {
            return gone.signal;
          },
          body,
          json: () => parseObject(body),
        }),
    );
    return resultResponse(result, route.status, request, {
      explain: (thrown) => failure(logger, request, thrown),
      recheck: async () => checkUnchanged(caller, await identify(request)),
      headers: route.headers,
      heartbeatMs: route === live.route ? HEARTBEAT_MS.quick : HEARTBEAT_MS.usual,
    });
  }

  open('/healthz', () => jsonResponse(200, { alive: true }));
  open('/readyz', () => system.readiness().then((readiness) => jsonResponse(readiness.ready ? 200 : 503, readiness)));
  openToKnown('/metrics', async () => {
    const headers = { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' };
    return respond(200, headers, await metricsPage(system, options.metrics));
  });
  if (options.console !== false) {
    for (const path of prefix ? ['', '/'] : ['/']) openToKnown(path, consolePage);
    openToKnown(`/console/:file{${CONSOLE_FILE}}`, (request, c) => consoleFile(request, c.req.param('file')!));
  }

  /** Proxies log URLs, so a token is taken from one only where the specification for webhooks demands it. */
  async function identify(request: Incoming): Promise<Caller> {
    const token = request.path.startsWith(`${prefix}/events/`) ? tokenInQuery(request) : undefined;
    const caller = await callers.identify(request, token);
    if (token !== undefined && caller.rights.some((right) => right !== events.right)) {
      const { name, rights } = caller;
      logger.warn({ caller: name, rights }, 'a token in a URL may be logged on its way. Use one that may only publish');
    }
    return caller;
  }

  // A sender need not show its token in the handshake, and consent lets nobody in: each delivery is authenticated. A
  // token that is shown is checked, so that a wrong one fails when the webhook is registered.
  app.all(prefix + events.path, async ({ env: request }, next) => {
    if (!isHandshake(request)) return next();
    try {
      if ((request.headers.authorization ?? tokenInQuery(request)) === undefined) callers.checkHost(request);
      else checkRight(await identify(request), events.right);
      return consent(request);
    } catch (thrown) {
      return errorResponse(failure(logger, request, thrown));
    }
  });

  // A stranger is refused before any route is looked for, and so learns nothing of which there are.
  const guarded = [`${prefix}/api/*`, `${prefix}/events/*`];
  app.on('ALL', guarded, async (c, next) => {
    try {
      c.set('caller', await identify(c.env));
      c.set('allowed', new Set());
      return await next();
    } catch (thrown) {
      // Hono's `onError` gets only instances of Error, and a user's route or authenticator may throw anything.
      return errorResponse(failure(logger, c.env, thrown));
    }
  });
  for (const route of [events, ...apiRoutes(system, history, live, waitMs), ...routes]) {
    app.all(prefix + route.path, (c, next) => {
      c.get('allowed').add(route.method);
      return methodOf(c.env) === route.method ? run(route, c) : next();
    });
  }
  app.on('ALL', guarded, ({ env: { method, path }, var: { allowed } }) => {
    throw allowed.size > 0 ? wrongMethod(method, [...allowed].join(', ')) : notFound(path.slice(prefix.length));
  });

  app.notFound(({ env }) => {
    env.foreign = true;
    return errorResponse(notFound(env.path));
  });
  return app.onError((thrown, { env }) => errorResponse(failure(logger, env, thrown)));
}

const methodOf = ({ method }: Incoming): string => (method === 'HEAD' ? 'GET' : method);

/** What the client is told of something that was thrown. The log gets the rest. */
function failure(
  logger: Logger,
  { method, path, gone }: Pick<Incoming, 'method' | 'path'> & { gone: { signal: AbortSignal } },
  thrown: unknown,
): HttpError {
  const error = asHttpError(thrown);
  if (error?.status === 401 || error?.status === 403) {
    logger.warn({ method, path: path.slice(0, 200), reason: error.message }, 'refused a request');
  } else if (!error && !gone.signal.aborted) {
    logger.error({ method, path, reason: messageOf(thrown), stack: (thrown as Error)?.stack }, 'a request failed');
  }
  return error ?? new HttpError(500, 'INTERNAL', "the request failed. The service's log says why.");
}
