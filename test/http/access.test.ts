import { createHash } from 'node:crypto';
import { createHandler, HttpError } from 'callboard/http';
import { describe, expect, it } from 'vitest';
import { call, event, handlerOf, serve, startAgents, TOKENS, tokenOf } from './support.js';

const system = await startAgents();
const logs: string[] = [];
const log = (...parts: unknown[]) => void logs.push(JSON.stringify(parts));
const sha256 = createHash('sha256').update(tokenOf('hashed')).digest('hex');
const url = await serve(
  handlerOf(system, {
    tokens: [...TOKENS, { name: 'hashed', rights: ['view'], sha256 }],
    authenticators: [
      ({ headers: { cookie } }) => {
        if (cookie === 'old') throw new HttpError(401, 'UNAUTHENTICATED', 'the session has expired.');
        if (cookie === 'fault') throw new Error('password=hunter2');
        return cookie === 'ben' ? { name: 'ben', rights: ['view', 'approve'] } : undefined;
      },
    ],
    routes: [
      { method: 'POST', path: '/api/hello/:to', right: 'publish', handle: (r) => [r.caller.name, r.params, r.json()] },
    ],
    allowedHosts: ['agents.example'],
    logger: { debug: log, info: log, warn: log, error: log },
  }),
);

async function waitingCall(key: string): Promise<string> {
  await system.send('security', key, { type: 'incident.raised', data: { note: '' } });
  await system.idle();
  return (await system.approvals.list()).find((approval) => approval.key === key)!.id;
}

it.each([
  ['POST /events/echo.a', 'publish'],
  ['POST /api/send', 'publish'],
  ['POST /api/ask', 'publish'],
  ['POST /api/start', 'publish'],
  ['POST /api/result', 'view'],
  ['POST /api/resume', 'operate'],
  ['POST /api/purge', 'operate'],
  ['POST /api/compact', 'operate'],
  ['POST /api/hello/you', 'publish'],
  ...['stats', 'history', 'nodes', 'manifest', 'actors', 'inspect', 'audit'].map((path) => [
    `GET /api/${path}`,
    'view',
  ]),
  ['GET /api/approvals', 'view approve'],
  ['POST /api/approvals/1', 'approve'],
  ['GET /api/approvals/1', 'view approve'],
  ['GET /api/dead-letters', 'view operate'],
  ['GET /api/dead-letters/count', 'view operate'],
  ['POST /api/dead-letters/replay-all', 'operate'],
  ['POST /api/dead-letters/discard-all', 'operate'],
  ['POST /api/dead-letters/1/replay', 'operate'],
  ['POST /api/dead-letters/1/discard', 'operate'],
  ['POST /api/policy/reload', 'operate'],
  ['POST /api/idle', 'operate'],
])('%s is for those who may: %s', async (route, rights) => {
  const [method, path] = route.split(' ') as [string, string];
  for (const as of [null, 'stranger']) {
    const answer = await call(url + path, { method, as });
    expect(answer).toMatchObject({ status: 401, headers: { 'www-authenticate': 'Bearer realm="callboard"' } });
  }
  for (const as of ['view', 'publish', 'approve', 'operate']) {
    const { status } = await call(url + path, { method, as });
    expect([as, status === 401 || status === 403]).toEqual([as, !rights.includes(as)]);
  }
});

it('asks for credentials before it says whether a path exists, and takes none from the query', async () => {
  for (const path of ['/api', '/api/nothing', '/events/', `/api/stats?token=${tokenOf('ana')}`]) {
    expect((await call(url + path, { as: null })).status).toBe(401);
  }
  expect((await call(`${url}/api/nothing`)).status).toBe(404);
  expect(await call(`${url}/api/dead-letters/1/replay`)).toMatchObject({ status: 405, headers: { allow: 'POST' } });
  expect(logs.join()).toContain('refused a request');
  expect(logs.join()).not.toContain('0123456789abcdef');
});

it('knows a token by its hash, but does not take the hash for a token', async () => {
  expect((await call(`${url}/api/me`, { as: 'hashed' })).json).toEqual({ name: 'hashed', rights: ['view'] });
  expect((await call(`${url}/api/me`, { headers: { authorization: `Bearer ${sha256}` } })).status).toBe(401);
});

it('names the authenticated caller as the approver, whatever the request says', async () => {
  const id = await waitingCall('named');
  const body = { approve: true, by: 'the director', reason: 'seen it' };
  expect((await call(`${url}/api/approvals/${id}?by=x`, { body })).json).toEqual({ id, approve: true, by: 'ana' });
  const trail = (await call(`${url}/api/audit?callId=${id}`)).json;
  expect(trail).toContainEqual(expect.objectContaining({ outcome: 'approved', approver: 'ana', reason: 'seen it' }));
  expect((await call(`${url}/api/approvals/${id}`, { body })).status).toBe(404);
});

it("lets no other site's page approve, even with the user's own cookie", async () => {
  const id = await waitingCall('cross-site');
  const approve = (headers: object) =>
    call(`${url}/api/approvals/${id}`, { as: null, body: { approve: true }, headers: { cookie: 'ben', ...headers } });
  for (const headers of [
    { origin: 'http://other.example' },
    { origin: 'null' },
    { origin: 'http://127.0.0.1:1' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ]) {
    const answer = await approve(headers);
    expect(answer.status).toBe(403);
    expect(answer.headers).not.toHaveProperty('access-control-allow-origin');
  }
  const rebound = { host: 'other.example', origin: 'http://other.example', authorization: 'Bearer any' };
  expect((await approve(rebound)).status).toBe(401);
  expect((await approve({ origin: url })).json.by).toBe('ben');
});

it('shows the console and the metrics only under names that it knows, and answers probes and tokens under any', async () => {
  const statuses = (host: string) =>
    Promise.all(
      ['/', '/metrics', '/readyz', '/api/stats'].map(
        async (path) => (await call(url + path, { headers: { host } })).status,
      ),
    );
  for (const host of ['localhost:1', '[::1]:1', 'Agents.Example:443'])
    expect(await statuses(host)).toEqual([200, 200, 200, 200]);
  for (const host of ['other.example', 'localhost.other.example'])
    expect(await statuses(host)).toEqual([403, 403, 200, 200]);
});

it("passes on an authenticator's refusal, and keeps its fault to the log", async () => {
  const me = (cookie: string) => call(`${url}/api/me`, { as: null, headers: { cookie } });
  expect(await me('old')).toMatchObject({ status: 401, json: { message: 'the session has expired.' } });
  expect(await me('fault')).toMatchObject({ status: 500, text: expect.not.stringContaining('hunter2') });
});

it('gives an added route its caller, parameters and body', async () => {
  const sent = event();
  expect((await call(`${url}/api/hello/a%2Fb`, { body: sent })).json).toEqual(['ana', { to: 'a/b' }, sent]);
});

describe('createHandler', () => {
  const entry = { name: 'a', rights: ['view'], token: 'secret-0123456789abcdef' };
  it.each([
    [{}, /nobody could use the API/],
    [{ tokens: [{ ...entry, token: 'secret' }] }, /at least 16/],
    [{ tokens: [entry.token] }, /expected \{ name/],
    [{ tokens: [{ ...entry, rights: ['admin'] }] }, /"view", "publish"/],
    [{ tokens: [entry, { ...entry, name: 'b' }] }, /"a" and "b" have the same token/],
    [{ tokens: [entry], routes: [{ method: 'GET', path: '/api/x', handle() {} }] }, /`right` is required/],
    [{ tokens: [entry], prefix: 'x' }, /`prefix`/],
  ])('refuses %j, and shows no token', (options, message) => {
    expect(() => createHandler(system, options as any)).toThrow(message);
    expect(() => createHandler(system, options as any)).not.toThrow(/secret/);
  });
});
