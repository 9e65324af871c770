import { afterEach, expect, it, vi } from 'vitest';
import { call, handlerOf, serve } from './support.js';

afterEach(() => vi.restoreAllMocks());

it('asks the system once for all the pages that poll, until that is old or somebody decides', async () => {
  let now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  let asked = 0;
  const system = { nodes: async () => [], approvals: { list: async () => [++asked], decide: async () => {} } };
  const url = `${await serve(handlerOf(system))}/api/approvals`;
  const poll = (as = 'view', query = '') => call(url + query, { as, headers: { 'cache-control': 'max-age=60' } });

  const pages = await Promise.all(['view', 'approve', 'ana', 'publish'].map((as) => poll(as)));
  expect(pages.map(({ json }) => json.code ?? json)).toEqual([[1], [1], [1], 'FORBIDDEN']);
  expect((await poll('view', '?limit=5')).json).toEqual([2]);
  expect((await call(url)).json).toEqual([3]);
  await call(`${url}/some-id`, { body: { approve: true } });
  expect([(await poll()).json, (await poll()).json]).toEqual([[4], [4]]);
  now += 5000;
  expect((await poll()).json).toEqual([5]);
});

it('counts what waits in JetStream in the lag, once however many nodes must read it', async () => {
  const node = (id, pending, unread) => ({ id, unread, stats: { pending } });
  const url = await serve(handlerOf({ nodes: async () => [node('a', 1, 500), node('b', 2, 400)] }));
  await expect.poll(async () => (await call(`${url}/api/history`)).json[0]?.lag, { timeout: 50_000 }).toBe(503);
});
