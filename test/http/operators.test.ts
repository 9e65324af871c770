import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { userName } from '../../src/base/user-name.js';
import { cli } from '../cli/child.js';
import { overtake, startOrders } from '../cli/orders.js';
import { scratchFolder, startSystem, upTo } from '../support/systems.js';
import { AGENTS, call, event, handlerOf, serve, startAgents, tokenOf } from './support.js';

let system: Awaited<ReturnType<typeof startAgents>>;
let url: string;
const api = (path: string, body?: unknown, as = 'ana') => call(`${url}/api/${path}`, { body, as });
const command = (as: string, ...args: string[]) =>
  cli([...args, '--url', url], { env: { CALLBOARD_TOKEN: tokenOf(as) } });

beforeAll(async () => {
  system = await startAgents();
  url = await serve(handlerOf(system));
});

async function breakEach(target: typeof system, keys: string[]) {
  for (const key of keys) await target.send('echo', key, { type: 'echo.broken' });
  await target.idle();
}

it('discards nothing for an empty, misspelt or ill-formed filter', async () => {
  await breakEach(system, ['a', 'b']);
  const bodies = [
    '',
    {},
    { all: false },
    { cod: 'X' },
    { all: true, cod: 'X' },
    { since: null },
    { since: '7' },
    { code: '' },
    { key: null },
    { caller: 'x' },
  ];
  for (const body of bodies) expect([body, (await api('dead-letters/discard-all', body)).status]).toEqual([body, 400]);
  const slips = [[], ['--agent', ''], ['--cod', 'X'], ['--all', '--agents', 'echo'], ['some-id', '--code', 'X']];
  for (const { code } of await Promise.all(slips.map((args) => command('ana', 'dead-letters', 'discard', ...args))))
    expect(code).toBe(2);
  expect((await api('dead-letters/discard-all', { agent: '', type: null })).json).toEqual({ count: 0, left: 0 });
  expect((await api('dead-letters/count?agent=echo', undefined, 'operate')).json.total).toBe(2);
  expect((await api('dead-letters/discard-all', { all: true })).json).toEqual({ count: 2, left: 0 });
});

it("names the token's holder for each act, and keeps all of 200 that come at once", { tags: 'slow' }, async () => {
  const since = new Date().toISOString();
  await system.send('echo', 'k', { type: 'echo.said' });
  await breakEach(system, upTo(202).map(String));
  const [one, two, ...letters] = await system.deadLetters.list();
  await Promise.all(letters.map(({ id }) => api(`dead-letters/${id}/discard`, '', 'operate')));
  await api(`dead-letters/${one!.id}/replay`, '', 'operate');
  await api('policy/reload', '', 'operate');
  const { id: release } = (await system.releases.list()).releases[0]!;
  expect((await command('operate', 'releases', 'promote', release)).stdout).toContain('now leads');
  expect(await command('operate', 'resume', 'echo', 'k')).toMatchObject({ code: 0 });
  expect(await command('operate', 'dead-letters', 'discard', '--key', two!.key!)).toMatchObject({
    stderr: '',
    stdout: 'Discarded 1 dead letter.\n',
  });
  const { json: records } = await api(`audit?person=OPERATE&kind=note,operation&since=${since}`);
  const expected = [...letters.map(() => 'discard'), 'replay', 'reloadPolicy', 'promote', 'resume', 'discardAll'];
  expect(records.map(({ outcome }: any) => outcome)).toEqual(expected);
  const input = { id: one!.id, code: 'TURN_FAILED', type: 'echo.broken' };
  expect(records[200]).toMatchObject({ caller: 'operate', agent: 'echo', key: one!.key, input });
  expect((await command('view', 'audit', '--outcome', 'resume')).stdout).toMatch(
    /^\S+ {2}"operate" ran resume echo "k"\n$/,
  );
});

it('shows what came of an approval to a caller who may only approve', async () => {
  await system.publish('incidents.a', event({ type: 'incident.raised', subject: 'z', data: { note: '' } }));
  await system.idle();
  const guard = (path: string, body?: unknown) => api(`approvals${path}`, body, 'approve');
  const [{ id }] = (await guard('?order=expiry')).json;
  expect([(await guard('/count')).json, (await guard(`/${id}`)).json]).toEqual([1, { status: 'waiting' }]);
  await api(`approvals/${id}`, { approve: true });
  await system.idle();
  expect(await guard(`/${id}`, { approve: false })).toMatchObject({
    status: 404,
    text: expect.stringContaining('approved it at'),
  });
  const { json } = await guard(`/${id}`);
  expect([json.by, json.then.outcome, (await guard('/count')).json]).toEqual(['ana', 'succeeded', 0]);
  expect((await guard('/other')).status).toBe(404);
  const [known, unknown] = await Promise.all(
    [id, 'other'].map((one) => command('approve', 'approvals', 'outcome', one)),
  );
  expect(known!.stdout).toMatch(/approved by ana\.\n.*the call ended as succeeded\.\n$/);
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('no request for approval "other"') });
});

it('leaves what cannot be replayed, and goes on', async () => {
  const orders = await startOrders({ partitions: 1 });
  await overtake(orders, 'l1');
  await orders.send('order', 'early', { type: 'tip', amount: 1 });
  await orders.start('order', 'early', { input: { items: [] } });
  expect(await orders.deadLetters.replayAll()).toEqual({ count: 1, left: 1 });
  expect(await orders.deadLetters.replayAll({ code: 'OVERTAKEN', force: true })).toEqual({ count: 1, left: 0 });
  expect(await orders.inspect('latch', 'l1')).toMatchObject({ value: 'opened' });
});

it('counts and filters in a store that no system runs on, also after a repartitioning', { tags: 'slow' }, async () => {
  const [dataDir, other, file] = [scratchFolder(), scratchFolder(), join(scratchFolder(), 'backup')];
  const stopped = await startSystem({ agents: AGENTS, dataDir, workers: 1, policy: () => ({ effect: 'deny' }) });
  await breakEach(stopped, ['a', 'b', 'c']);
  await stopped.publish('echo.x', { type: 'echo.said' });
  await stopped.idle();
  expect(await cli(['dead-letters', 'discard', '--key', 'c', '--data-dir', dataDir])).toMatchObject({ code: 0 });
  expect(await stopped.audit.list()).toMatchObject([{ outcome: 'discardAll', caller: userName(), key: 'c' }]);
  const counts = await stopped.deadLetters.count();
  await stopped.stop();
  await cli(['export', file, '--data-dir', dataDir]);
  await cli(['import', file, '--data-dir', other, '--partitions', '3']);
  const [here, there, text, listed] = await Promise.all([
    cli(['dead-letters', 'count', '--json', '--data-dir', dataDir]),
    cli(['dead-letters', 'count', '--json', '--data-dir', other]),
    cli(['dead-letters', 'count', '--code', 'TURN_FAILED', '--data-dir', other]),
    cli(['dead-letters', '--type', 'echo.said', '--json', '--data-dir', dataDir]),
  ]);
  expect([counts.total, here.json(), there.json()]).toEqual([3, counts, counts]);
  expect(text.stdout).toMatch(/^2 +TURN_FAILED +echo +echo.broken .*\n\n2 dead letters/m);
  expect(listed.json()).toMatchObject([{ code: 'INVALID_KEY' }]);
  const again = await startSystem({ agents: AGENTS, dataDir: other, workers: 1, policy: () => ({ effect: 'deny' }) });
  await again.deadLetters.discardAll({ key: 'a' });
  expect((await again.deadLetters.count()).total).toBe(2);
});
