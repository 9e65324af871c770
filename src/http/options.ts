import { CallboardError } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import {
  accepts,
  arrayOf,
  checkSettings,
  custom,
  either,
  integer,
  matching,
  oneOf,
  type Rule,
  rules,
} from '../base/settings.js';
import { MAX_MESSAGE_BYTES } from '../event/limits.js';
import { type Authenticator, RIGHTS, RIGHTS_RULE, type Token } from './access.js';
import { MAX_HELD_BYTES } from './bodies.js';
import type { Route } from './route.js';

/** What `createHandler` takes. */
export interface HandlerOptions {
  /** Bearer tokens. There must be one, or an authenticator. */
  tokens?: readonly Token[] | undefined;
  /** Asked in order, after the tokens. */
  authenticators?: readonly Authenticator[] | undefined;
  /** Your own routes under `/api/`. */
  routes?: readonly Route[] | undefined;
  /** The path that the handler is under, such as `/callboard`, unless the server cuts it off, as Express does. */
  prefix?: string | undefined;
  /** The names that browsers and Prometheus use for the server, besides `localhost` and IP addresses. `*` is any. */
  allowedHosts?: readonly string[] | undefined;
  /** By default, and at most, 8 MiB. */
  maxBodyBytes?: number | undefined;
  /** How long an event waits for room before the answer is 429. By default 2 seconds. */
  waitMs?: number | undefined;
  /** More Prometheus text for `/metrics`, such as that of an OpenTelemetry reader. */
  metrics?: (() => string | Promise<string>) | undefined;
  /** `false` serves no console. */
  console?: boolean | undefined;
  /** A pino-style logger, or `false`. By default JSON lines on standard error. */
  logger?: Logger | false | undefined;
}

const HANDLER_RULES: Record<keyof HandlerOptions, Rule> = {
  // Its value is never shown.
  tokens: rules.anything,
  authenticators: arrayOf(rules.function, 'an array of functions'),
  routes: rules.array,
  prefix: matching(/^(\/[\w.~-]+)*\/?$/, 'a path such as "/callboard"'),
  allowedHosts: arrayOf(
    matching(/^(\*|[\w.-]+(:\d+)?)$/, 'a host name'),
    'an array of host names, such as "agents.example.com", or "*"',
  ),
  maxBodyBytes: integer(1024, MAX_MESSAGE_BYTES),
  waitMs: integer(0, 600_000),
  metrics: rules.function,
  console: rules.boolean,
  logger: custom(
    (value) => value === false || accepts(rules.function, (value as Logger)?.error),
    'a pino-style logger, or false',
  ),
};

const ROUTE_RULES: Record<keyof Route, Rule> = {
  method: oneOf('GET', 'POST', 'PUT', 'DELETE'),
  path: matching(/^\/api\//, 'a path under /api/'),
  right: either(oneOf(...RIGHTS), RIGHTS_RULE, `a right, or ${RIGHTS_RULE.wanted}`),
  status: integer(200, 299),
  maxBodyBytes: integer(1, MAX_HELD_BYTES),
  headers: rules.object,
  handle: rules.function,
};

export function checkHandlerOptions(options: HandlerOptions, owner = 'createHandler'): void {
  checkSettings('INVALID_OPTION', owner, options, HANDLER_RULES);
  const { tokens = [], authenticators = [], routes = [] } = options;
  if (!Array.isArray(tokens) || tokens.length + authenticators.length === 0) {
    const advice = "Give `tokens: [{ name, rights: ['view'], token }]`, or `authenticators`.";
    throw new CallboardError('INVALID_OPTION', `${owner}: nobody could use the API. ${advice}`);
  }
  for (const route of routes) {
    checkSettings('INVALID_OPTION', `${owner}: a route`, route, ROUTE_RULES, ['method', 'path', 'right', 'handle']);
  }
}
