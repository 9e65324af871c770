import { getRequestListener } from '@hono/node-server';
import express from 'express';
import { Hono } from 'hono';
import { describe, expect, it, vi } from 'vitest';
import { eventually } from '../support/systems.js';
import { call, event, handlerOf, serve, startAgents, tokenOf } from './support.js';

const system = await startAgents();
const url = await serve(handlerOf(system));
const api = (path: string, body?: unknown) => call(`${url}/api/${path}`, { body });

it.each(['Büro 3/door:1', '..', '', '__proto__', 'a&b=c#d?'])('sends to, and inspects, the key %j', async (key) => {
  const path = `inspect?${new URLSearchParams({ agent: 'echo', key })}`;
  expect((await api(path)).status).toBe(404);
  expect((await api('send', { agent: 'echo', key, event: { type: 'echo.said' } })).status).toBe(202);
  expect((await api(path)).json).toMatchObject({
    context: { count: 1, since: '1970-01-01T00:00:00.000Z' },
    timers: [],
  });
  expect((await api('actors?agent=echo')).json).toContainEqual(expect.objectContaining({ key }));
});

it('inspects, and pages past, a key that is too long for a URL', async () => {
  const key = '倉'.repeat(4096);
  await api('send', { agent: 'echo', key, event: { type: 'echo.said' } });
  expect((await api('inspect', { agent: 'echo', key })).json).toMatchObject({ context: { count: 1 } });
  expect(await api('actors', { agent: 'echo', after: key })).toMatchObject({ status: 200, json: [] });
});

it.each(['dead-letters', 'approvals', 'audit'])(
  'does not end the list of %s at an `after` that is no id',
  async (list) => {
    expect(await api(`${list}?after=zzz`)).toMatchObject({ status: 400, json: { code: 'INVALID_OPTION' } });
  },
);

it('asks, and says when there is no reply', async () => {
  const ask = (type: string, timeoutMs?: number) =>
    api('ask', { agent: 'echo', key: 'k', event: { type, data: 0 }, timeoutMs });
  expect((await ask('echo.asked')).json).toEqual({ reply: 0 });
  expect(await ask('echo.said', 20)).toMatchObject({ status: 504, json: { code: 'TIMEOUT' } });
});

it('pages through dead letters, replays one and discards one', async () => {
  for (const data of [1, 2]) await system.send('echo', `broken-${data}`, { type: 'echo.broken', data });
  const [first] = (await api('dead-letters?limit=1')).json;
  const [second, ...rest] = (await api(`dead-letters?after=${first.id}`)).json;
  expect([first.event.data, second.event.data, rest]).toEqual([1, 2, []]);
  expect((await api(`dead-letters/${first.id}/discard`, '')).status).toBe(204);
  expect((await api(`dead-letters/${second.id}/replay`, '')).status).toBe(204);
  await api('idle', '');
  const [again, ...others] = (await api('dead-letters')).json;
  expect([again.event.data, again.id === second.id, others]).toEqual([2, false, []]);
});

it.each<[string, unknown, number, RegExp]>([
  ['actors?limit=10001', undefined, 400, /from 1 to 10000/],
  ['actors?limit=ten', undefined, 400, /"ten"/],
  ['actors?agent=nobody', undefined, 404, /"nobody"/],
  ['audit?since=yesterday', undefined, 400, /`since`/],
  ['audit?tol=x', undefined, 400, /unknown setting "tol"/],
  ['inspect?agent=echo', undefined, 400, /`key` is required/],
  ['send', { agent: 'echo', key: 1, event: { type: 'a' } }, 400, /a key must be a string/],
  ['send', { agent: 'echo', key: 'k', event: {} }, 400, /"type"/],
  ['send', '[]', 400, /JSON object/],
  [
    'send',
    `{"agent":"echo","key":"k","event":{"type":"a","data":${'['.repeat(1e5)}${']'.repeat(1e5)}}}`,
    400,
    /nested/,
  ],
  ['approvals/1', { approve: 'false' }, 400, /`approve` must be true or false/],
  ['approvals/1', '', 400, /`approve` is required/],
  ['dead-letters/1/replay', '', 404, /no dead letter/],
])('refuses %s (%#)', async (path, body, status, message) => {
  expect(await api(path, body)).toMatchObject({ status, json: { message: expect.stringMatching(message) } });
});

it('keeps figures over time', { tags: 'slow' }, async () => {
  await system.send('echo', 'figures', { type: 'echo.broken', data: 3 });
  await eventually(async () => {
    await api('send', { agent: 'echo', key: 'figures', event: { type: 'echo.said' } });
    const samples = (await api('history')).json;
    expect(samples.reduce((sum: number, { restarts }: any) => sum + restarts, 0)).toBe((await system.stats()).restarts);
    expect(samples.some(({ eventsPerSecond }: any) => eventsPerSecond > 0)).toBe(true);
    expect((await api(`history?after=${samples[0].time}`)).json).not.toContainEqual(samples[0]);
  });
});

it('gives up on a system that does not answer', async () => {
  const handler = handlerOf({ ...system, actors: () => new Promise(() => {}) });
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  const answer = handler.fetch(
    new Request(`${url}/api/actors`, { headers: { authorization: `Bearer ${tokenOf('ana')}` } }),
  );
  await vi.advanceTimersByTimeAsync(25_000).finally(vi.useRealTimers);
  expect((await answer).status).toBe(504);
});

it('has metrics with no OpenTelemetry provider', async () => {
  const { processed } = await system.stats();
  expect((await call(`${url}/metrics`, { as: null })).text).toContain(`\ncallboard_processed_total ${processed}\n`);
});

describe.each<[string, () => any]>([
  [
    'node:http',
    () => {
      const handler = handlerOf(system, { prefix: '/ops' });
      return (request: any, response: any) => handler(request, response, () => response.end('mine'));
    },
  ],
  [
    'Express, after its JSON parser',
    () =>
      express()
        .use(express.json())
        .use('/ops', handlerOf(system))
        .use((_request: any, response: any) => response.send('mine')),
  ],
  [
    'Hono',
    () => {
      const handler = handlerOf(system, { prefix: '/ops' });
      const app = new Hono().all('/ops/*', (c) => handler.fetch(c.req.raw)).get('*', (c) => c.text('mine'));
      return getRequestListener(app.fetch, { overrideGlobalObjects: false });
    },
  ],
])('under a prefix in %s', (subject, listener) => {
  it('serves its own paths and no others', async () => {
    const own = await serve(listener());
    for (const path of ['/', '/api/stats', '/opsx']) expect((await call(own + path)).text).toBe('mine');
    expect(await call(`${own}/ops`)).toMatchObject({ status: 308, headers: { location: './ops/' } });
    expect((await call(`${own}/ops/`)).headers['content-security-policy']).toContain("default-src 'none'");
    const script = await call(`${own}/ops/console/lib/dagre.js`);
    const headers = { 'if-none-match': script.headers.etag! };
    expect((await call(`${own}/ops/console/lib/dagre.js`, { headers })).status).toBe(304);
    expect((await call(`${own}/ops/api/stats`, { as: null })).status).toBe(401);
    for (const type of ['application/json', 'application/cloudevents+json']) {
      await call(`${own}/ops/events/echo.a`, { body: event({ subject }), headers: { 'content-type': type } });
    }
    expect((await system.inspect('echo', subject))!.context.count).toBe(2);
    expect((await call(`${own}/ops/events/echo.a`, { body: 'x'.repeat(9e6) })).status).toBe(413);
  });
});

it("serves no file but the console's, and none of those if it is off", async () => {
  for (const path of ['/console/..%2Findex.js', '/console/lib/pino.js', '/console/tsconfig.json']) {
    expect((await call(url + path)).status).toBe(404);
  }
  expect((await call(await serve(handlerOf(system, { console: false })))).status).toBe(404);
});

it('is alive but not ready once the system stops, and tells producers to try again', async () => {
  await system.stop();
  expect((await call(`${url}/healthz`)).status).toBe(200);
  expect(await call(`${url}/readyz`)).toMatchObject({ status: 503, json: { ready: false } });
  expect(await call(`${url}/events/echo.a`, { body: event() })).toMatchObject({
    status: 503,
    headers: { 'retry-after': '1' },
  });
});
