import { noActor } from '../agent/keys.js';
import { orTimeout, realClock } from '../base/clock.js';
import { quote } from '../base/errors.js';
import { accepts, checkSettings, integer, type Rule } from '../base/settings.js';
import { type Call, eachOperation, methodOf } from '../system/operations/face.js';
import type { Operation, OperationName } from '../system/operations/operation.js';
import { LETTER_FILTER } from '../system/operations/records.js';
import type { System } from '../system/operations/system.js';
import { RIGHTS } from './access.js';
import { checkRight } from './callers.js';
import { withinWait } from './events-route.js';
import { HttpError } from './exchange.js';
import type { History } from './history.js';
import type { LiveReads } from './live-reads.js';
import type { Route, RouteRequest } from './route.js';

const ANSWER_MS = 25_000;

/** Over HTTP, these options are held to less than a program may ask for. */
const NARROWER: Record<string, Rule> = { limit: integer(1, 10_000), timeoutMs: integer(1, 300_000) };

/** An operation's arguments by name, from a request's path, query and body. */
type Fields = Record<string, unknown>;

/** For a route that does more than call its operation and give the result. */
interface Variation {
  status?: number;
  handle(
    fields: Fields,
    call: (fields: Fields, signal?: AbortSignal) => Promise<unknown>,
    request: RouteRequest,
  ): unknown;
}

const variations = (waitMs: number): Partial<Record<OperationName, Variation>> => ({
  send: {
    status: 202,
    handle: (fields, call) => withinWait(waitMs, (signal) => call(fields, signal)).then(() => ({ accepted: 1 })),
  },
  broadcast: { status: 202, handle: (fields, call) => call(fields).then(() => ({ agent: fields.agent })) },
  start: { handle: (fields, call) => call(fields).then(() => ({ agent: fields.agent, key: fields.key })) },
  // The wait ends before a proxy would end it.
  result: { handle: (fields, call) => call({ timeoutMs: ANSWER_MS, ...fields }) },
  waitFor: { handle: (fields, call) => call({ timeoutMs: ANSWER_MS, ...fields }) },
  inspect: {
    async handle(fields, call) {
      const view = await call({ details: true, ...fields });
      if (view) return view;
      const { agent, key } = fields as { agent: string; key: string };
      throw new HttpError(404, 'NOT_FOUND', noActor(agent, key).message, { agent, key });
    },
  },
  'deadLetters.discardAll': {
    handle(fields, call) {
      // A body that got lost, or a form left blank, must not destroy everything. A misspelt field is refused by `call`.
      if (fields.all === true || Object.keys(fields).some((name) => name !== 'all')) return call(fields);
      const advice = `Give a filter (${Object.keys(LETTER_FILTER).join(', ')}), or "all": true.`;
      throw new HttpError(400, 'INVALID_OPTION', `this would discard every dead letter. ${advice}`);
    },
  },
  'approvals.outcome': {
    async handle(fields, call) {
      const outcome = await call(fields);
      if (outcome) return outcome;
      const id = fields.id as string;
      throw new HttpError(404, 'NOT_FOUND', `no request for approval ${quote(id)} is known.`, { id });
    },
  },
  // The approver is whom the token stands for, whatever the body says.
  'approvals.decide': {
    handle: ({ id, approve, reason, approver }, call, { caller: { name: by } }) =>
      call({ id, approve, reason, approver, by }).then(() => ({ id, approve, by })),
  },
});

/** A query has only text. Where a rule takes no such text, `true`, `false` and digits stand for their values. */
function fieldsIn(query: URLSearchParams, known: Record<string, Rule>): Fields {
  const read = (name: string, text: string): unknown =>
    Object.hasOwn(known, name) && !accepts(known[name]!, text) && /^(true|false|\d+)$/.test(text)
      ? ({ true: true, false: false }[text] ?? Number(text))
      : text;
  return Object.fromEntries(Array.from(query, ([name, text]) => [name, read(name, text)]));
}

/** A system waits through an outage, and neither requests nor their searches must pile up meanwhile. */
function inTime(handle: Route['handle']): Route['handle'] {
  const problem = `no answer in ${ANSWER_MS / 1000} seconds; /readyz may say why. A change may still take effect.`;
  return (request) => {
    const ended = new AbortController();
    request.signal.addEventListener('abort', () => ended.abort());
    return orTimeout(realClock, ANSWER_MS, handle({ ...request, signal: ended.signal }), () => {
      ended.abort();
      return new HttpError(504, 'TIMEOUT', problem);
    });
  };
}

function routeOf(operation: Operation<Call>, method: Call, variation: Variation | undefined): Route {
  const {
    params = {},
    options: { signal: abortable, caller: named, ...options } = {},
    required = [],
    field,
    right,
  } = operation;
  const [verb, path] = operation.http!.split(' ') as [Route['method'], string];
  const positional = Object.keys(params);
  const known = { ...params, ...options };
  for (const name of Object.keys(options)) known[name] = NARROWER[name] ?? options[name]!;

  async function call(fields: Fields, signal: AbortSignal, { caller }: RouteRequest): Promise<unknown> {
    checkSettings('INVALID_OPTION', verb === 'GET' ? 'the query' : 'the body', fields, known, [
      ...positional,
      ...required,
    ]);
    const given = Object.fromEntries(Object.entries(fields).filter(([name]) => !positional.includes(name)));
    // The caller is whom the token stands for. A request cannot name another.
    if (named) given.caller = caller.name;
    const result = await method(...positional.map((name) => fields[name]), abortable ? { ...given, signal } : given);
    return field ? { [field]: result } : result;
  }

  async function handle(request: RouteRequest): Promise<unknown> {
    if (operation.alsoNeeds) checkRight(request.caller, operation.alsoNeeds);
    const fields =
      Object.keys(known).length === 0
        ? {}
        : { ...fieldsIn(request.query, known), ...(verb === 'POST' && request.json()), ...request.params };
    if (variation)
      return variation.handle(fields, (all, signal = request.signal) => call(all, signal, request), request);
    return call(fields, request.signal, request);
  }

  const { status } = variation ?? {};
  return { method: verb, path, right, status, handle: operation.waits ? handle : inTime(handle) };
}

/** The operators' API: a route for each operation, and three for the console. */
export function apiRoutes(system: System, history: History, live: LiveReads, waitMs: number): Route[] {
  const varied = variations(waitMs);
  const routes = eachOperation().flatMap(([name, operation]) => {
    if (!operation.http) return [];
    const route = routeOf(operation, methodOf(system, name), varied[name]);
    if (route.method === 'GET') {
      // A POST to the path of one record is an act on that record.
      if (route.path.includes(':')) return live.offer(route);
      // A long key does not fit in a URL, because Node takes 16 KiB of headers. So these reads also take a body.
      const http = operation.http.replace('GET', 'POST') as typeof operation.http;
      const byPost =
        operation.stored || operation.streams
          ? [routeOf({ ...operation, http }, methodOf(system, name), varied[name])]
          : [];
      return [operation.streams ? route : live.offer(route), ...byPost];
    }
    // An operator expects to see what a button did. Events come too often for each to end the sharing.
    return operation.effect !== 'reads' && operation.right !== 'publish' ? live.outdate(route) : route;
  });
  return [
    ...routes,
    { method: 'GET', path: '/api/me', right: RIGHTS, handle: ({ caller: { name, rights } }) => ({ name, rights }) },
    live.route,
    live.offer({
      method: 'GET',
      path: '/api/history',
      right: 'view',
      handle: ({ query }) => history.after(Number(query.get('after')) || 0),
    }),
  ];
}
