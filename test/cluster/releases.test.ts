import { join } from 'node:path';
import { connectSystem } from 'callboard';
import { afterEach, expect, it, onTestFinished } from 'vitest';
import { cli } from '../cli/child.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture, partitionsOf, seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
afterEach(() => rig.reset());

const v1 = (more = {}) => rig.node({ agents: fixture('shop.js'), release: 'v1', ...more });
const v2 = (more = {}) => rig.node({ agents: fixture('shop-next.js'), release: 'v2', ...more });
const command = (...args: string[]) => cli([...args, '--nats', rig.server.url]);
const KEYS = upTo(12).map((n) => `k${n}`);

/** For each key: events of the old kind around one of each new kind. */
async function produceAll(first: number) {
  for (const subject of KEYS) {
    await rig.produce('accounts.x', { type: 'add', subject, data: first });
    await rig.produce('accounts.x', { type: 'refund', subject, data: first + 1 });
    await rig.produce('refunds.x', { type: 'add', subject, data: first + 2 });
    await rig.produce('accounts.x', { type: 'add', subject, data: first + 3 });
    await rig.produce('extras.x', { type: 'add', subject, data: first });
    await rig.client.jetstream().publish('meters.x', JSON.stringify({ meter: subject, first }));
  }
}

async function expectAll(system: any, firsts: number[]) {
  await system.idle();
  for (const key of KEYS) {
    expect(await seenBy(system, key, 'account')).toEqual(firsts.flatMap((first) => upTo(4).map((n) => first + n - 1)));
    expect(await seenBy(system, key, 'extra')).toEqual(firsts);
    expect(await seenBy(system, key, 'meter')).toEqual(firsts.map((first) => ({ meter: key, first })));
  }
  expect(await system.deadLetters.list()).toEqual([]);
  expect((await system.releases.list()).kept).toEqual([]);
}

it('gives a canary its share, keeps its events elsewhere, and applies them in order when it is promoted', {
  tags: 'slow',
}, async () => {
  const old = await v1();
  const canary = await v2({ share: 0.25 });
  await untilShared([
    [old, 3],
    [canary, 1],
  ]);
  await produceAll(10);
  await old.send('extra', 'sent', { type: 'add', data: 1 });
  expect((await command('releases', 'promote', 'v2', '--share', '50%')).stdout).toContain('with 50% of the partitions');
  await untilShared([
    [old, 2],
    [canary, 2],
  ]);
  expect(await partitionsOf(canary)).toEqual([0, 1]);
  await produceAll(20);
  await old.idle();
  expect((await command('releases')).stdout).toMatch(
    /v2 .* leading, 50% +1 +2 [\s\S]*events for the agent "extra", in release v2/,
  );
  await old.releases.promote('v2');
  await untilShared([
    [old, 0],
    [canary, 4],
  ]);
  await expectAll(canary, [10, 20]);
  expect(await seenBy(canary, 'sent', 'extra')).toEqual([1]);
});

it('rolls back with no edit and no second migration, and loses nothing that came meanwhile', {
  tags: 'slow',
}, async () => {
  const old = await v1();
  for (const key of ['used', 'idle']) await old.send('item', key, { type: 'add', data: 1 });
  await old.idle();
  const next = await v2();
  await untilShared([
    [old, 0],
    [next, 4],
  ]);
  await old.stop();
  await next.send('item', 'used', { type: 'add', data: 2 });
  await produceAll(10);
  await next.idle();
  // Again, before the old code runs, it is the same rollback.
  for (let times = 0; times < 2; times++)
    expect((await command('rollback')).stdout).toMatch(/Release v1 now leads[\s\S]*No node runs it/);
  const back = await v1();
  await untilShared([
    [back, 4],
    [next, 0],
  ]);
  await produceAll(20);
  for (const key of ['used', 'idle']) await back.send('item', key, { type: 'add', data: 3 });
  expect(await back.actors({ agent: 'item' })).toMatchObject([
    { key: 'idle', status: 'active', context: { price: 25, seen: [1, 3] } },
    { key: 'used', status: 'parked', context: { price: 2500, seen: [1, 2] } },
  ]);
  const { releases, kept } = await back.releases.list();
  expect(releases).toMatchObject([
    { label: 'v1', status: 'leading', partitions: 4 },
    { label: 'v2', status: 'rolled back', partitions: 0, nodes: 1 },
  ]);
  expect(Object.fromEntries(kept.map(({ agent, events }) => [agent, events]))).toEqual({
    account: 36,
    extra: 12,
    meter: 12,
    item: 1,
  });

  await back.stop();
  await untilShared([[next, 4]]);
  await expectAll(next, [10, 20]);
  expect((await next.inspect('item', 'used'))!.context).toEqual({ price: 2500, seen: [1, 2, 3] });
});

it("lets the old code go on when the only new node has stopped, and a client's readiness follows", {
  tags: 'slow',
}, async () => {
  await (await v1()).stop();
  const next = await v2();
  const client = await connectSystem({ nats: rig.server.url, logger: false });
  onTestFinished(() => client.stop());
  expect((await client.readiness()).ready).toBe(true);
  await next.stop();
  await eventually(async () => expect((await client.readiness()).problems).toContain('no node is running'));
  const old = await v1();
  await client.send('account', 'a', { type: 'add', data: 1 });
  expect(await seenBy(client, 'a', 'account')).toEqual([1]);
  expect([await client.readiness(), await old.readiness()]).toMatchObject([{ ready: true }, { ready: true }]);
});

it('rolls back while no node runs, and refuses if there was no earlier release', { tags: 'slow' }, async () => {
  await (await v1()).stop();
  expect(await command('rollback')).toMatchObject({ code: 1, stderr: expect.stringContaining('none to roll back to') });
  await (await v2()).stop();
  expect((await command('rollback', '--json')).json()).toMatchObject({ label: 'v1', status: 'leading', nodes: 0 });
});

it('names in `check` what a deploy would drop', { tags: 'slow' }, async () => {
  await v2();
  const { json, code } = await command('check', fixture('shop.js'), '--json');
  expect(code).toBe(0);
  expect(json().dropped.map(({ agent, kind, name }: any) => `${agent} ${kind} ${name}`.trim())).toEqual([
    'account subject refunds.>',
    'account type refund',
    'extra agent',
    'extra subject extras.>',
    'meter agent',
    'meter subject meters.>',
  ]);
  expect((await command('check', fixture('shop.js'))).stdout).toContain('the type "refund" of agent "account"');
  expect((await command('check', fixture('shop-next.js'), '--json')).json().dropped).toEqual([]);
});

it("stops keeping a retired release's events, and taking its subjects", { tags: 'slow' }, async () => {
  await (await v1()).stop();
  await (await v2()).stop();
  const old = await v1();
  await produceAll(10);
  await old.idle();
  expect((await command('releases', 'retire', 'v2')).stderr).toContain('--discard');
  await old.releases.rollback();
  expect((await command('releases', 'retire', '--all', '--discard')).stdout).toContain('Retired 1 release');
  await eventually(async () => expect(await seenBy(old, 'k1', 'account')).toEqual([10, 13]));
  await old.idle();
  expect(await old.stats()).toMatchObject({ kept: 0, pending: 0 });
  await expect(rig.produce('extras.x', { type: 'add', subject: 'a' })).rejects.toMatchObject({ code: '503' });
});

it('carries the releases, and the events that are kept or unread, through a backup', { tags: 'slow' }, async () => {
  await (await v1()).stop();
  await (await v2()).stop();
  const old = await v1();
  await produceAll(10);
  await old.idle();
  await old.stop();
  await produceAll(20);
  const [file, dataDir] = ['backup', 'store'].map((name) => join(scratchFolder(), name));
  expect((await command('export', file!)).code).toBe(0);

  expect((await cli(['import', file!, '--data-dir', dataDir!, '--partitions', '3'])).code).toBe(0);
  await (await startSystem({ agents: fixture('shop.js'), release: 'v1', dataDir })).stop();
  await expectAll(await startSystem({ agents: fixture('shop-next.js'), release: 'v2', dataDir }), [10, 20]);

  await rig.reset();
  expect((await command('import', file!)).code).toBe(0);
  const restored = await v1();
  await produceAll(30);
  await restored.idle();
  await restored.stop();
  await expectAll(await v2(), [10, 20, 30]);
});

it('leaves the rest to the old release beside two canaries, and never rolls back to a later one', async () => {
  const old = await v1();
  const first = await v2({ share: 0.25 });
  const second = await v2({ release: 'v2b', share: 0.25 });
  await untilShared([
    [old, 3],
    [first, 0],
    [second, 1],
  ]);
  await Promise.all([first.stop(), second.stop()]);
  expect(await old.releases.rollback()).toMatchObject({ label: 'v1' });
  await expect(old.releases.rollback()).rejects.toMatchObject({ code: 'NOT_FOUND' });
});

it('gives a plain message the type of the code that applies it, and keeps one that old code cannot read', {
  tags: 'slow',
}, async () => {
  const start = (name: string) => rig.node({ agents: fixture(name) });
  const publish = (data: number) =>
    Promise.all(['scans.a', 'gates.a'].map((subject) => rig.client.jetstream().publish(subject, `${data}`)));
  await (await start('scans.js')).stop();
  const next = await start('scans-next.js');
  await publish(1);
  await next.stop();
  const old = await start('scans.js');
  await publish(2);
  await rig.produce('gates.b', { type: 'pass', data: 7 });
  expect(await seenBy(old, 'b', 'gate')).toEqual([7]);
  expect(await old.inspect('gate', 'a')).toMatchObject({ status: 'parked', parked: expect.stringContaining('plain') });
  await old.stop();
  await publish(3);
  const again = await start('scans-next.js');
  await again.idle();
  for (const agent of ['scanner', 'gate']) expect(await seenBy(again, 'a', agent)).toEqual([1, 2, 3]);
  expect(await again.deadLetters.list()).toEqual([]);
});

it('fails `check` for a key that a node would be refused for', { tags: 'slow' }, async () => {
  await rig.node({ agents: fixture('scans.js') });
  expect(await command('check', fixture('scans-rekeyed.js'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('raise its version'),
  });
});
