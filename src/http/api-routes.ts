import type { ApprovalDecision } from '../agent/approval.js';
import { noActor } from '../agent/keys.js';
import { orTimeout, realClock } from '../clock.js';
import type { EventInput } from '../event/cloud-event.js';
import type { System } from '../node/system.js';
import { checkSettings, integer, oneOf, rules } from '../settings.js';
import { RIGHTS } from './access.js';
import { withinWait } from './events-route.js';
import { HttpError } from './exchange.js';
import type { History } from './history.js';
import type { Route, RouteRequest } from './route.js';
import { SharedAnswers } from './shared-answers.js';

export const MAX_LIST_LIMIT = 10_000;
const ANSWER_MS = 25_000;
const MAX_ASK_MS = 300_000;

const ACTOR_RULES = { agent: rules.text, key: rules.anything };
const LETTER_RULES = { ...ACTOR_RULES, event: rules.object, id: rules.text };
const WAIT_RULES = { timeoutMs: integer(1, MAX_ASK_MS) };

/** The query as options. The system checks their names and values, and says what is wrong. */
function optionsOf({ query }: RouteRequest): Record<string, unknown> {
  const options: Record<string, unknown> = Object.fromEntries(query);
  const { limit, newest } = options;
  if (newest === 'true' || newest === 'false') options.newest = newest === 'true';
  if (limit === undefined) return options;
  options.limit = /^\d+$/.test(limit as string) ? Number(limit) : limit;
  checkSettings('INVALID_OPTION', 'the query', { limit: options.limit }, { limit: integer(1, MAX_LIST_LIMIT) });
  return options;
}

function letterOf(request: RouteRequest, more = {}) {
  const body = request.json();
  checkSettings('INVALID_OPTION', 'the body', body, { ...LETTER_RULES, ...more }, ['agent', 'key', 'event']);
  return body as { agent: string; key: string; event: EventInput; id?: string; timeoutMs?: number };
}

function actorIn(request: RouteRequest, more = {}) {
  const body = request.json();
  checkSettings('INVALID_OPTION', 'the body', body, { ...ACTOR_RULES, ...more }, ['agent', 'key']);
  return body as { agent: string; key: string; input?: unknown; timeoutMs?: number };
}

/** A system waits through an outage, and requests must not pile up meanwhile. */
function inTime(handle: Route['handle']): Route['handle'] {
  const problem = `no answer in ${ANSWER_MS / 1000} seconds; /readyz may say why. A change may still take effect.`;
  return async (request) =>
    orTimeout(realClock, ANSWER_MS, handle(request), () => new HttpError(504, 'TIMEOUT', problem));
}

const get = (path: string, handle: Route['handle'], right: Route['right'] = 'view'): Route => ({
  method: 'GET',
  path: `/api/${path}`,
  right,
  handle: inTime(handle),
});

const post = (path: string, right: Route['right'], handle: Route['handle']): Route => ({
  ...get(path, handle, right),
  method: 'POST',
});

/** The operators' API. */
export function apiRoutes(system: System, history: History, waitMs: number): Route[] {
  async function inspect(request: RouteRequest) {
    const options = optionsOf(request);
    checkSettings('INVALID_OPTION', 'the query', options, { agent: rules.text, key: rules.anything }, ['agent', 'key']);
    const { agent, key } = options as { agent: string; key: string };
    const view = await system.inspect(agent, key, { details: true });
    if (view) return view;
    throw new HttpError(404, 'NOT_FOUND', noActor(agent, key).message, { agent, key });
  }

  async function decide({ params, caller, json }: RouteRequest) {
    const { approve, reason } = json();
    await system.approvals.decide(params.id!, { approve, reason, by: caller.name } as ApprovalDecision);
    return { id: params.id, approve, by: caller.name };
  }

  function send(request: RouteRequest) {
    const { agent, key, event, id } = letterOf(request);
    return withinWait(waitMs, (signal) => system.send(agent, key, event, { id, signal })).then(() => ({ accepted: 1 }));
  }

  async function ask(request: RouteRequest) {
    const { agent, key, event, id, timeoutMs } = letterOf(request, WAIT_RULES);
    return { reply: await system.ask(agent, key, event, { id, timeoutMs, signal: request.signal }) };
  }

  async function start(request: RouteRequest) {
    const { agent, key, ...options } = actorIn(request, { input: rules.anything, ...WAIT_RULES });
    await system.start(agent, key, { ...options, signal: request.signal });
    return { agent, key };
  }

  async function result(request: RouteRequest) {
    const { agent, key, timeoutMs = ANSWER_MS } = actorIn(request, WAIT_RULES);
    return { output: await system.result(agent, key, { timeoutMs, signal: request.signal }) };
  }

  function resume(request: RouteRequest) {
    const { agent, key } = actorIn(request);
    return system.resume(agent, key);
  }

  function replay(request: RouteRequest) {
    const options = optionsOf(request);
    checkSettings('INVALID_OPTION', 'the query', options, { force: oneOf('true', 'false') });
    return system.deadLetters.replay(request.params.id!, { force: options.force === 'true' });
  }

  const polled = [
    get('nodes', () => system.nodes()),
    get('actors', (request) => system.actors(optionsOf(request))),
    get('inspect', inspect),
    get('audit', (request) => system.audit.list(optionsOf(request))),
    // Nobody should have to decide what they cannot read.
    get('approvals', (request) => system.approvals.list(optionsOf(request)), ['view', 'approve']),
    get('dead-letters', (request) => system.deadLetters.list(optionsOf(request)), ['view', 'operate']),
  ];
  const buttons = [
    post('approvals/:id', 'approve', decide),
    post('dead-letters/:id/replay', 'operate', replay),
    post('resume', 'operate', resume),
    post('dead-letters/:id/discard', 'operate', ({ params }) => system.deadLetters.discard(params.id!)),
  ];
  const answers = new SharedAnswers();

  return [
    get('me', ({ caller: { name, rights } }) => ({ name, rights }), RIGHTS),
    get('stats', () => system.stats()),
    get('history', ({ query }) => history.after(Number(query.get('after')) || 0)),
    get('manifest', () => system.manifest()),
    ...polled.map((route) => answers.share(route)),
    ...buttons.map((route) => answers.outdate(route)),
    post('policy/reload', 'operate', () => system.reloadPolicy()),
    { method: 'POST', path: '/api/idle', right: 'operate', handle: () => system.idle() },
    { method: 'POST', path: '/api/send', right: 'publish', handle: send, status: 202 },
    { method: 'POST', path: '/api/ask', right: 'publish', handle: ask },
    { method: 'POST', path: '/api/start', right: 'publish', handle: start },
    { method: 'POST', path: '/api/result', right: 'view', handle: result },
  ];
}
