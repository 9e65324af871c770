import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, it } from 'vitest';
import { deferred } from '../../src/base/deferred.js';
import { behindNginx } from '../support/nginx.js';
import { upTo } from '../support/systems.js';
import { call, handlerOf, openStream, serve } from './support.js';

/** Its count of approvals is the number of times that it was asked for it. */
function countingSystem(more: object = {}) {
  const system = { asked: 0, nodes: async () => [], approvals: { count: async () => ++system.asked }, ...more };
  return system;
}

const follow = (url: string, reads: Record<string, string>, as = 'view') =>
  openStream(`${url}/api/live`, { as, body: { reads } });
const COUNT = { '/api/approvals/count': '' };

it('asks the system once for all the pages that follow a read', { tags: 'slow' }, async () => {
  const system = countingSystem();
  const url = await serve(handlerOf(system));
  const pages = await Promise.all(upTo(10).map((n) => follow(url, COUNT, n % 2 ? 'view' : 'approve')));
  await Promise.all(pages.map((page) => page.data()));
  const seen = await Promise.all(pages.map(async (page) => [(await page.data()).value, (await page.data()).value]));
  // With a question for each page, no two would see the same number.
  expect(new Set(seen.flat()).size).toBeLessThan(10);
  for (const [first, second] of seen) expect(second).toBeGreaterThan(first);
});

it('sends only what differs from what the page has, and an error as the answer of its own read', async () => {
  const url = await serve(handlerOf(countingSystem({ inspect: async () => undefined })));
  const ask = async (reads: object) =>
    Array.from(
      (await call(`${url}/api/live`, { body: { reads, once: true } })).text.matchAll(/^data: (.*)/gm),
      ([, data]) => JSON.parse(data!),
    );
  const [nodes, missing] = await ask({ '/api/nodes': '', '/api/inspect?agent=a&key=b': '' });
  expect([nodes, missing]).toMatchObject([{ value: [] }, { error: { status: 404, code: 'NOT_FOUND' } }]);
  expect(await ask({ '/api/nodes': nodes.tag, ...COUNT })).toMatchObject([{ path: '/api/approvals/count' }]);
});

it('says that an answer is late, and then sends it', { tags: 'slow' }, async () => {
  const answer = deferred<string>();
  const page = await follow(await serve(handlerOf(countingSystem({ stats: () => answer.promise }))), {
    '/api/stats': '',
  });
  expect(await page.data()).toMatchObject({ late: true });
  answer.resolve('at last');
  expect(await page.data()).toMatchObject({ value: 'at last' });
});

it('refuses the reads that it may not or cannot follow, also if another page follows them, and sends the rest', async () => {
  const url = await serve(handlerOf(countingSystem()));
  await (await follow(url, { '/api/nodes': '' })).data();
  const refused = { '/api/nodes': 403, '/api/watch?agent=a&key=b': 404, '/api/me': 404, '/api/approvals/%FF': 400 };
  const tags = (paths: string[]) => Object.fromEntries(paths.map((path) => [path, '']));
  const page = await follow(url, { ...tags(Object.keys(refused)), ...COUNT }, 'approve');
  for (const [path, status] of Object.entries(refused))
    expect(await page.data()).toMatchObject({ path, error: { status } });
  expect(await page.data()).toMatchObject({ value: 1 });
  const reads = tags(upTo(33).map((n) => `/api/nodes?${n}`));
  expect((await call(`${url}/api/live`, { body: { reads } })).json.message).toContain('up to 32 paths');
});

it('lets a server close while a page follows it', async () => {
  const handler = handlerOf(countingSystem());
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const page = await follow(url, COUNT);
  handler.close();
  await page.rest();
  expect(await call(`${url}/api/live`, { body: { reads: COUNT } })).toMatchObject({
    status: 503,
    headers: { connection: 'close' },
  });
  await once(server.close(), 'close');
});

it("passes through a stock nginx at once, also for a page on plain HTTP whose origin is the proxy's", {
  tags: 'slow',
}, async () => {
  const url = await behindNginx(await serve(handlerOf(countingSystem())));
  const headers = { origin: 'http://agents.example.com', 'accept-encoding': 'gzip' };
  const body = { reads: { '/api/nodes': '' } };
  expect((await call(`${url}/api/live`, { headers, body })).status).toBe(403);
  const page = await openStream(`${url}/api/live`, { body, headers: { ...headers, 'callboard-caller': 'ana' } });
  expect(await page.data()).toMatchObject({ path: '/api/nodes', value: [] });
  expect(await page.next()).toBe(':');
});

it('counts what waits in JetStream in the lag, once however many nodes must read it', { tags: 'slow' }, async () => {
  const node = (id, pending, unread) => ({ id, unread, stats: { pending } });
  const url = await serve(handlerOf({ nodes: async () => [node('a', 1, 500), node('b', 2, 400)] }));
  await expect.poll(async () => (await call(`${url}/api/history`)).json[0]?.lag, { timeout: 50_000 }).toBe(503);
});
