import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { type Caller, HttpError, type Route, type RouteRequest } from 'callboard/http';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { call, handlerOf, openStream, serve, startAgents, tokenOf } from './support.js';

const headers = { authorization: `Bearer ${tokenOf('ana')}` };
let system: Awaited<ReturnType<typeof startAgents>>;
beforeAll(async () => {
  system = await startAgents();
});

const handlerWith = (handle: Route['handle'], path = '/api/own') =>
  handlerOf(system, { routes: [{ method: 'GET', path, right: 'view', handle }] });

/** Each server's way to answer a GET. */
const SERVERS = {
  'node:http': async (handle: Route['handle']) => fetch(`${await serve(handlerWith(handle))}/api/own`, { headers }),
  fetch: (handle: Route['handle']) => handlerWith(handle).fetch(new Request('http://localhost/api/own', { headers })),
};

describe.each(Object.entries(SERVERS))('a route under %s', (_, answer) => {
  it('sends each value of an async iterable as it comes, and ends the iterable when the client leaves', async () => {
    let goOn = (): void => {};
    const told = new Promise<void>((resolve) => {
      goOn = resolve;
    });
    let ended = false;
    const response = await answer(async function* () {
      try {
        yield { n: 1 };
        await told;
        for (;;) yield 'x'.repeat(1000);
      } finally {
        ended = true;
      }
    });
    expect(response.headers.get('content-type')).toBe('text/event-stream');
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
    expect((await reader.read()).value).toBe('data: {"n":1}\n\n');
    goOn();
    expect((await reader.read()).value).toMatch(/^data: "xxx/);
    await reader.cancel();
    await vi.waitFor(() => expect(ended).toBe(true), 10_000);
  });

  it.each([
    [new HttpError(409, 'CONFLICT', 'it has moved.'), '{"code":"CONFLICT","message":"it has moved."}'],
    [new Error('a secret'), `{"code":"INTERNAL","message":"the request failed. The service's log says why."}`],
  ])('ends a stream with what the client may know of %s', async (error, shown) => {
    const response = await answer(async function* () {
      yield 1;
      throw error;
    });
    expect(await response.text()).toBe(`data: 1\n\nevent: error\ndata: ${shown}\n\n`);
  });

  it("sends a Response as it is, with the service's protective headers", async () => {
    const response = await answer(
      () => new Response('a,b\n', { status: 201, headers: { 'content-type': 'text/csv' } }),
    );
    expect([response.status, await response.text()]).toEqual([201, 'a,b\n']);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'text/csv',
      'x-content-type-options': 'nosniff',
    });
  });

  it('answers 500 when it throws what is no Error', async () => {
    const response = await answer(() => Promise.reject('a secret'));
    expect([response.status, await response.json()]).toMatchObject([500, { code: 'INTERNAL' }]);
  });
});

it('takes no more from a stream than a client that reads nothing has room for', async () => {
  let made = 0;
  const url = await serve(
    handlerWith(async function* () {
      for (; made < 1000; made++) yield 'x'.repeat(2 ** 20);
    }),
  );
  const [response] = (await once(get(`${url}/api/own`, { headers }), 'response')) as [IncomingMessage];
  for (let round = 0; round < 50; round++) await call(`${url}/healthz`);
  expect(made).toBeLessThan(30);
  response.destroy();
});

it('ends a stream, and its route, when the caller is no longer known or has lost a right', {
  tags: 'slow',
}, async () => {
  const callers = new Map<string | undefined, Caller>(
    ['gone', 'demoted'].map((name) => [tokenOf(name), { name, rights: ['view', 'operate'] }]),
  );
  let ended = 0;
  async function* handle({ signal }: RouteRequest) {
    signal.addEventListener('abort', () => ended++);
    for (;;) yield await setTimeout(50, 'more', { signal });
  }
  const routes = [{ method: 'GET', path: '/api/own', right: 'view', handle } as const];
  const url = await serve(handlerOf(system, { routes, authenticators: [({ bearer }) => callers.get(bearer)] }));
  const streams = await Promise.all(['gone', 'demoted'].map((as) => openStream(`${url}/api/own`, { as })));
  callers.delete(tokenOf('gone'));
  callers.set(tokenOf('demoted'), { name: 'demoted', rights: ['view'] });
  const lasts = await Promise.all(streams.map(async (stream) => (await stream.rest()).at(-1)));
  expect(lasts).toEqual([
    expect.stringMatching(/^event: error\n.*UNAUTHENTICATED.*the token is not known/),
    expect.stringMatching(/^event: error\n.*UNAUTHENTICATED.*have changed/),
  ]);
  expect(ended).toBe(2);
});

it('gives a part of the path under any name, decoded once', async () => {
  const url = await serve(handlerWith(({ params }) => params, '/api/doors/:door-id/lock'));
  expect((await call(`${url}/api/doors/a%2Fb%2541%20%C3%A9/lock`)).json).toEqual({ 'door-id': 'a/b%41 é' });
  expect((await call(`${url}/api/doors/%FF/lock`)).status).toBe(400);
  expect((await call(`${url}/api/doors/a/lock/`)).status).toBe(404);
  expect((await call(`${url}/api/doors/a/lock`, { method: 'HEAD' })).status).toBe(200);
  expect((await call(`${url}/api/doors/a/lock`, { method: 'TRACE' })).headers.allow).toBe('GET');
});
