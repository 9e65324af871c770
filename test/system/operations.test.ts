import { beforeAll, expect, it } from 'vitest';
import { eachOperation } from '../../src/system/operations/face.js';
import { call, handlerOf, serve, startAgents } from '../http/support.js';

let system: Awaited<ReturnType<typeof startAgents>>;
beforeAll(async () => {
  system = await startAgents();
});

it("keeps the sender's own options out of a user's reach", async () => {
  const options = { start: true, replyTo: { node: 'x', call: 'y' }, enveloped: true, onAccepted: expect.unreachable };
  await system.send('echo', 'k', { type: 'echo.said', data: 1 }, options as object);
  await system.publish('echo.k', { type: 'echo.said', subject: 'k', data: 2 }, options as object);
  expect(await system.ask('echo', 'k', { type: 'echo.asked', data: 3 }, options as object)).toBe(3);
  expect((await system.inspect('echo', 'k'))!.context).toMatchObject({ count: 2, last: { data: 2 } });
  expect(options.replyTo).toEqual({ node: 'x', call: 'y' });
});

it('takes `stale` on inspect and every listing, also over HTTP, and names a bad one', async () => {
  await system.send('echo', 'stale', { type: 'echo.said' });
  const url = await serve(handlerOf(system));
  const stale = true;
  expect(await system.inspect('echo', 'stale', { stale })).toMatchObject({ context: { count: 1 } });
  for (const list of [system.actors, system.deadLetters.list, system.approvals.list, system.audit.list]) {
    expect(await list({ stale })).toEqual(await list());
    await expect(list({ stale: 'yes' as never })).rejects.toThrow('`stale` must be true or false, not "yes"');
  }
  for (const path of ['inspect?agent=echo&key=stale&', 'actors?', 'dead-letters?', 'approvals?', 'audit?']) {
    expect((await call(`${url}/api/${path}stale=true`)).json).toEqual((await call(`${url}/api/${path}`)).json);
    expect((await call(`${url}/api/${path}stale=yes`)).json.message).toContain('`stale` must be true or false');
  }
});

it('lets a caller who may only view change nothing over HTTP', async () => {
  const url = await serve(handlerOf(system));
  for (const [name, { http, effect }] of eachOperation()) {
    if (!http || effect === 'reads') continue;
    const [method, path] = http.split(' ');
    expect([name, (await call(url + path, { as: 'view', method })).status]).toEqual([name, 403]);
  }
});
