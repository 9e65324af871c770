import { defineAgent } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createMachine, matchesState } from 'xstate';
import { mustReach } from '../support/cases.js';
import { scratchFolder, startSystem, upTo } from '../support/systems.js';
import { order, orderMachine, ticket } from './shop.js';
import { ALLOW, allKeys, keysOf, SHOP } from './support.js';

const shop = (agents: any[] = [order, ticket]) => createTestSystem<any>({ agents, policy: ALLOW, partitions: 3 });

it('finds and counts actors by state, tag, status and key', async () => {
  const system = await shop();
  const events = { 'eu/1': 'note', 'eu/2': 'remind', 'eu/TÜR': 'pay', us1: 'cancel', us2: 'doom', '': 'note' };
  for (const [key, type] of Object.entries(events)) await system.send('order', key, { type });
  await system.send('ticket', 'eu/1', { type: 'remind' });
  await system.advance(10);
  const find = async (filter: object) => keysOf(await system.actors({ agent: 'order', ...filter }));
  expect(await find({ state: 'open' })).toEqual(['', 'eu/1', 'eu/2']);
  expect(await find({ state: 'open.reminded' })).toEqual(['eu/2']);
  expect(await find({ state: { open: 'new' }, prefix: 'eu/1' })).toEqual(['eu/1']);
  expect(await find({ tag: 'unpaid', after: '' })).toEqual(['eu/1', 'eu/2']);
  expect([await find({ status: 'done' }), await find({ status: 'failed' })]).toEqual([['us1'], ['us2']]);
  expect(await find({ state: 'closed', status: 'active' })).toEqual([]);
  expect([await find({ prefix: 'us' }), await find({ contains: 'tu\u0308r' })]).toEqual([['us1', 'us2'], ['eu/TÜR']]);
  expect(await system.actors({ state: 'open.reminded', after: 'order/eu/2' })).toMatchObject([{ agent: 'ticket' }]);
  expect(await system.count({ agent: 'order' })).toEqual({
    total: 6,
    states: { open: 3, 'open.new': 2, 'open.reminded': 1, paid: 1, closed: 1, doomed: 1 },
    statuses: { active: 4, done: 1, failed: 1, stopped: 0, parked: 0 },
    tags: { unpaid: 3 },
  });
  expect((await system.count()).total).toBe(7);
  await expect(find({ state: 'open.remindd' })).rejects.toThrow(
    'agent "order" has no state "open.remindd". The states are open,',
  );
  await expect(find({ tag: 'unpayed' })).rejects.toThrow('has no tag "unpayed". The tags are unpaid.');
  await expect(find({ state: {} })).rejects.toThrow('`state` must be a state');
});

it('stops counting a finished actor at the moment that it expires', async () => {
  const system = await shop([defineAgent({ name: 'order', plain: true, retainMs: 5000, machine: orderMachine })]);
  for (const key of upTo(9)) {
    await system.send('order', `${key}`, { type: 'cancel' });
    await system.advance(100);
  }
  await system.advance(4099);
  for (const left of upTo(10).map((step) => 10 - step)) {
    expect([(await system.count()).total, (await system.actors({ status: 'done' })).length]).toEqual([left, left]);
    await system.advance(left === 9 ? 1 : 100);
  }
});

const renamed = (version: number, migrate?: any) =>
  defineAgent({
    name: 'order',
    plain: true,
    version,
    migrate,
    machine: createMachine({
      context: { notes: 0 },
      initial: 'quiet',
      states: { quiet: { tags: 'calm', on: { note: 'noisy' } }, noisy: {}, paid: {}, closed: { type: 'final' } },
    }),
  });
const byNotes = ({ context }) => ({ value: context.notes > 0 ? 'noisy' : 'quiet', context });

it('follows a migration that no actor has had yet, a deploy that parks, and the way back', {
  tags: 'slow',
}, async () => {
  const system = await shop([order]);
  await Promise.all(upTo(3600).map((key) => system.send('order', `${key}`, { type: key % 3 ? 'remind' : 'note' })));
  const before = await system.count();
  await system.restart({ agents: [renamed(2, byNotes)] });
  expect(await system.count({ stale: true })).toMatchObject({
    states: { quiet: 2400, noisy: 1200 },
    tags: { calm: 2400 },
  });
  expect(await system.actors({ state: 'noisy', limit: 1 })).toMatchObject([{ key: '1002', value: 'noisy' }]);
  await system.restart({ agents: [renamed(1)] });
  expect(await system.count()).toMatchObject({ states: before.states, statuses: { parked: 3600, active: 0 } });
  expect(await system.actors({ agent: 'order', state: 'open.new', limit: 1 })).toMatchObject([{ status: 'parked' }]);
  await system.restart({ agents: [order] });
  expect(await system.count()).toEqual(before);
});

it('agrees with inspect after any events, restarts and deploys', { tags: 'slow' }, async () => {
  const long = 'k'.repeat(399);
  const keys = [
    'a',
    'a"\n',
    'b',
    '\u{1f600}',
    '\uffff',
    `${long}\u{1f600}${'x'.repeat(150)}`,
    `${long}${long}1`,
    `${long}${long}2`,
  ];
  const stopping = defineAgent({
    name: 'order',
    plain: true,
    machine: orderMachine,
    supervision: { strategy: 'stop' },
  });
  const restarting = defineAgent({
    name: 'order',
    plain: true,
    machine: orderMachine,
    supervision: { strategy: 'restart' },
    retainMs: 20,
  });
  const codes = [order, order, stopping, restarting, renamed(1), renamed(2, byNotes), ticket];
  const types = ['note', 'crash', 'pay', 'cancel', 'doom', 'remind', 'forgive', 'ship', 'refund'];
  const step = fc.oneof(
    { weight: 5, arbitrary: fc.array(fc.tuple(fc.constantFrom(...keys), fc.constantFrom(...types)), { maxLength: 5 }) },
    { weight: 1, arbitrary: fc.nat(codes.length - 1) },
  );
  const reach = mustReach('active', 'done', 'failed', 'parked');
  const property = fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 14 }), async (steps) => {
    const system = await shop([order]);
    for (const each of steps) {
      if (typeof each === 'number') await system.restart({ agents: [codes[each]] });
      else await Promise.allSettled(each.map(([key, type]) => system.send('order', key, { type })));
      await system.advance(7);
      const rows = await system.actors();
      for (const { status } of rows) reach(status);
      const counts = await system.count();
      expect(counts.total).toBe(rows.length);
      for (const [status, count] of Object.entries(counts.statuses)) {
        const wanted = keysOf(rows.filter((row) => row.status === status)).sort();
        expect([count, keysOf(await system.actors({ status: status as never })).sort()]).toEqual([
          wanted.length,
          wanted,
        ]);
      }
      for (const [state, count] of Object.entries(counts.states)) {
        const wanted = keysOf(rows.filter(({ value }) => matchesState(state, value))).sort();
        expect([count, keysOf(await system.actors({ state })).sort()]).toEqual([wanted.length, wanted]);
      }
    }
    await system.restart({ agents: [order] });
    for (const prefix of ['', 'a', long, long + long]) {
      const all = (await system.actors()).filter(({ key, status }) => key.startsWith(prefix) && status === 'active');
      expect((await allKeys(system, { agent: 'order', prefix, status: 'active' }, 1)).sort()).toEqual(
        keysOf(all).sort(),
      );
    }
    await system.stop();
  });
  await fc.assert(property, { seed: 16, numRuns: Number(process.env.RUNS ?? 25) });
});

it('misses no actor that matched throughout, while actors move between pages and the store folds', {
  tags: 'slow',
}, async () => {
  const options = { agents: SHOP, policy: ALLOW, dataDir: scratchFolder(), partitions: 4, passivateAfterMs: 20 };
  const system = await startSystem(options);
  const keys = upTo(400).map((number) => `o${number}`);
  const toAll = (type: string) => Promise.all(keys.map((key) => system.send('order', key, { type })));
  await toAll('note');
  let round = 0;
  const flip = async () => void (await toAll(round++ % 2 ? 'forgive' : 'remind'));
  expect(await allKeys(system, { agent: 'order', state: 'open' }, 23, flip)).toEqual(keys.toSorted());
  const counts = await system.count();
  await system.stop();
  expect(await (await startSystem(options)).count({ stale: true })).toEqual(counts);
});

it('follows a change to what migrate calls, also into a final state', async () => {
  const movingTo = (value: string) => renamed(2, ({ context }) => ({ value, context }));
  const system = await shop([order]);
  await system.send('order', 'o', { type: 'note' });
  for (const value of ['quiet', 'noisy', 'closed']) {
    await system.restart({ agents: [movingTo(value)] });
    expect(await system.count()).toMatchObject({
      states: { [value]: 1 },
      statuses: { done: Number(value === 'closed') },
    });
  }
});

it('finds actors that keep changing their state: in the last commit, after a restart, and once they have come to rest', {
  tags: 'slow',
}, async () => {
  const system = await createTestSystem<any>({ agents: [order], policy: ALLOW, partitions: 1, passivateAfterMs: 1000 });
  const keys = upTo(1100).map((number) => `o${number}`);
  const send = (type: string, to = keys) => Promise.all(to.map((key) => system.send('order', key, { type })));
  for (const _ of upTo(3)) for (const type of ['remind', 'forgive']) await send(type);
  await send('remind', ['o7', 'o1099']);
  await send('cancel', ['o8']);
  await send('doom', ['o9']);
  await system.advance(1);
  await system.purge('order', 'o10');
  const check = async () => {
    for (const stale of [true, false]) {
      const find = async (filter: object) => keysOf(await system.actors({ ...filter, stale, limit: Infinity }));
      expect(await find({ state: 'open.reminded' })).toEqual(['o1099', 'o7']);
      expect([await find({ status: 'done' }), await find({ status: 'failed' })]).toEqual([['o8'], ['o9']]);
      expect(await find({ tag: 'unpaid' })).toEqual(keys.filter((key) => !['o8', 'o9', 'o10'].includes(key)).sort());
      expect((await system.count({ stale })).states).toMatchObject({ 'open.new': 1095, 'open.reminded': 2 });
    }
  };
  await check();
  await system.restart();
  await check();
  await system.advance(5000);
  await check();
  await system.restart({ agents: [renamed(2, byNotes)] });
  expect(await system.actors({ state: 'quiet', limit: Infinity })).toHaveLength(1098);
});
