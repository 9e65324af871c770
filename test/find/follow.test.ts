import { defineAgent, defineTool } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { describe, expect, it } from 'vitest';
import { createMachine, raise } from 'xstate';
import { z } from 'zod';
import { deferred } from '../../src/base/deferred.js';
import { connectControl } from '../../src/system/operations/control.js';
import { scratchFolder, startSystem, upTo } from '../support/systems.js';
import { followingTests } from './following.js';
import { order, orderMachine, ticket } from './shop.js';
import { ALLOW, brief, next, SHOP } from './support.js';

const shop = (more = {}) => createTestSystem<any>({ agents: [order, ticket], policy: ALLOW, ...more });
const embedded = (more = {}) => startSystem({ agents: SHOP, policy: ALLOW, partitions: 4, ...more });

describe('the test system', () => followingTests(shop));
describe('an embedded system', () => followingTests(embedded));

it('shows a postponed event twice: when it is put off, and when it is taken', async () => {
  const bank = deferred<string>();
  const system = await embedded({ services: { bank: () => bank.promise } });
  const watcher = system.watch('order', 'o');
  await system.send('order', 'o', { type: 'pay', pin: '4711' }, { caller: 'ana' });
  await system.send('order', 'o', { type: 'ship' });
  await system.send('order', 'o', { type: 'nonsense' });
  expect(await next(watcher)).toMatchObject({ value: 'charging' });
  bank.resolve('r1');
  await system.result('order', 'o');
  const history = (await system.history('order', 'o')).reverse();
  expect(history.map(brief)).toEqual([
    'pay taken undefined charging',
    'ship postponed charging charging',
    'nonsense ignored charging charging',
    'xstate.done.actor.0.(machine).charging taken charging paid',
    'ship taken paid closed',
  ]);
  expect(history[0]).toMatchObject({ number: 1, caller: 'ana', calls: [{ src: 'charge', tool: 'card.charge' }] });
  expect(history[3]!.event.data).toMatchObject({ output: 'r1' });
  expect(JSON.stringify(history)).not.toContain('4711');
});

it("shows watchers a running call's progress, and drops it when the call ends", async () => {
  const bank = deferred<string>();
  const system = await embedded({ services: { bank: () => bank.promise } });
  const reported = system.waitFor('order', 'o', ({ progress }) => progress !== undefined);
  await system.send('order', 'o', { type: 'pay' });
  expect(await reported).toMatchObject({ value: 'charging', progress: { step: 'asked the bank' } });
  const watcher = system.watch('order', 'o');
  expect(await next(watcher)).toHaveProperty('progress');
  bank.resolve('r1');
  expect(await next(watcher)).toEqual(await system.inspect('order', 'o'));
});

it('keeps as many turns as the agent says, through restarts, until the actor is removed', async () => {
  const keeping = (history: number) => [
    defineAgent({
      name: 'order',
      plain: true,
      machine: orderMachine,
      history,
      retainMs: 1000,
      supervision: { strategy: 'restart' },
    }),
  ];
  const system = await shop({ agents: keeping(5) });
  const numbers = async (page = {}) => (await system.history('order', 'o', page)).map(({ number }) => number);
  await Promise.all(upTo(8).map(() => system.send('order', 'o', { type: 'note' })));
  expect([await numbers(), await numbers({ limit: 2, before: 7 }), await numbers({ before: 4 })]).toEqual([
    [8, 7, 6, 5, 4],
    [6, 5],
    [],
  ]);
  await system.restart({ agents: keeping(3) });
  expect(await numbers()).toEqual([8, 7, 6]);
  await system.send('order', 'o', { type: 'remind', text: 'x'.repeat(20_000) });
  await system.send('order', 'o', { type: 'crash' });
  expect(await system.history('order', 'o')).toMatchObject([
    { event: { type: 'callboard.restart' }, from: { open: 'reminded' }, to: { open: 'new' } },
    { outcome: 'failed', reason: expect.stringContaining('broken') },
    { event: { omittedBytes: 20_011 } },
  ]);
  await system.send('order', 'o', { type: 'cancel' });
  await system.advance(1000);
  expect(await numbers()).toEqual([]);
  await system.send('order', 'o', { type: 'note' });
  expect(await numbers()).toEqual([1]);
});

it('logs every turn at the level debug, and none at another', async () => {
  const linesAt = async (enabled: boolean) => {
    const lines: object[] = [];
    const debug = (fields: object, message: string) => void lines.push({ ...fields, message });
    const system = await shop({ logger: { debug, info() {}, warn() {}, error() {}, isLevelEnabled: () => enabled } });
    await Promise.all(upTo(50).map(() => system.send('ticket', 't', { type: 'remind', card: 'secret' })));
    return lines;
  };
  const lines = await linesAt(true);
  expect(lines).toHaveLength(50);
  const [from, to] = [{ open: 'reminded' }, { open: 'reminded' }];
  expect(lines[1]).toMatchObject({ agent: 'ticket', key: 't', type: 'remind', from, to, message: 'event ignored' });
  expect(JSON.stringify(lines)).not.toContain('secret');
  expect(await linesAt(false)).toEqual([]);
});

it('follows an actor through restarts of the test system, and says that turns may be missing', async () => {
  const system = await shop();
  const [watcher, turns] = [system.watch('order', 'o'), system.turns('order', 'o')];
  await system.send('order', 'o', { type: 'note' });
  await Promise.all([next(watcher), next(turns)]);
  const waiting = Promise.all([next(watcher), next(turns)]);
  await system.restart();
  await system.send('order', 'o', { type: 'remind' });
  expect(await waiting).toMatchObject([{ value: { open: 'reminded' } }, { event: { type: 'remind' }, afterGap: true }]);
  await expect(system.waitFor('order', 'o', 'paid')).rejects.toThrow('waitFor would never finish');
});

it('keeps a watcher for hours, and forgets one that has stopped reading', async () => {
  const system = await shop();
  const [watcher, idle] = [system.watch('order', 'o'), system.turns('order', 'o')];
  const [first, paid] = [next(watcher), system.turns('order', 'o')];
  const turn = next(paid);
  for (const _ of upTo(5)) {
    await system.advance(3_600_000);
    await system.send('ticket', 'o', { type: 'note' });
  }
  await system.send('order', 'o', { type: 'note' });
  expect(await first).toMatchObject({ context: { notes: 1 } });
  expect(await turn).not.toHaveProperty('afterGap');
  const late = next(idle);
  await system.send('ticket', 'o', { type: 'note' });
  await system.send('order', 'o', { type: 'remind' });
  expect(await late).toMatchObject({ event: { type: 'remind' }, afterGap: true });
});

it('serves 10,000 watchers, while others never read', { tags: 'slow' }, async () => {
  const system = await embedded();
  const keyOf = (number: number) => `o${number % 2 ? 0 : number}`;
  const toAll = (type: string) =>
    Promise.all([...new Set(upTo(10_000).map(keyOf))].map((key) => system.send('order', key, { type })));
  await toAll('note');
  const watchers = upTo(10_000).map((number) => system.watch('order', keyOf(number)));
  const slow = system.watch('order', 'o0');
  await Promise.all([slow, ...watchers].map(next));
  for (const notes of [2, 3]) {
    const seen = Promise.all(watchers.map(next));
    await toAll('note');
    expect(new Set((await seen).map(({ context }) => context.notes))).toEqual(new Set([notes]));
  }
  expect(await next(slow)).toMatchObject({ context: { notes: 3 } });
});

it('drops the oldest turns for a reader that is far behind, and none for one that keeps up', {
  tags: 'slow',
}, async () => {
  const system = await embedded({ shardHeapMb: 64 });
  const [slow, quick] = [system.turns('ticket', 't'), system.turns('ticket', 't')];
  const reading = (async () => {
    for (const number of upTo(1000)) expect(await next(quick)).toMatchObject({ event: { data: { number } } });
  })();
  for (const round of upTo(20)) {
    const numbers = upTo(50).map((number) => (round - 1) * 50 + number);
    await Promise.all(
      numbers.map((number) => system.send('ticket', 't', { type: 'note', number, text: 'x'.repeat(15_000) })),
    );
  }
  await reading;
  let turn = await next(slow);
  while (!turn.afterGap) turn = await next(slow);
  expect(turn.event.data.number).toBeGreaterThan(100);
});

it('streams on the control socket', { tags: 'slow' }, async () => {
  const dataDir = scratchFolder();
  const system = await embedded({ dataDir });
  const remote = (await connectControl(dataDir))!;
  await system.send('order', 'o', { type: 'note' });
  const leave = new AbortController();
  const watcher = remote.watch('order', 'o', { signal: leave.signal });
  expect(await next(watcher)).toMatchObject({ context: { notes: 1 } });
  const waiting = watcher.next();
  leave.abort();
  expect(await waiting).toEqual({ done: true, value: undefined });
  await expect(remote.watch('oder', 'o').next()).rejects.toMatchObject({ code: 'UNKNOWN_AGENT' });
  await remote.close();
});

it('gives a watcher that comes during a call its last progress', { tags: 'slow' }, async () => {
  const bank = deferred<string>();
  const system = await embedded({ services: { bank: () => bank.promise } });
  const reported = new Promise((resolve) => system.subscribe('callboard.call.progress', resolve));
  await system.send('order', 'o', { type: 'pay' });
  await reported;
  expect(await next(system.watch('order', 'o'))).toMatchObject({ progress: { step: 'asked the bank' } });
  bank.resolve('r1');
});

it('answers 2,000 who wait for one large actor, a few at a time', { tags: 'slow' }, async () => {
  const system = await embedded({ shardHeapMb: 64 });
  await system.send('order', 'o', { type: 'keep', text: 'x'.repeat(50_000) });
  const waits = upTo(2000).map((number) =>
    system
      .waitFor('order', 'o', number % 2 ? 'open.reminded' : ({ value }) => value.open === 'reminded')
      .then(({ context }) => context.kept[0].length),
  );
  await Promise.all(['remind', 'forgive'].map((type) => system.send('order', 'o', { type })));
  expect(new Set(await Promise.all(waits))).toEqual(new Set([50_000]));
  expect(await system.stats()).toMatchObject({ shardRestarts: 0 });
});

it('ends a wait for an actor that finished, and was not kept, while the system was down', async () => {
  const machine = createMachine({
    initial: 'a',
    states: { a: { after: { 1000: 'end' } }, b: {}, end: { type: 'final' } },
  });
  const system = await shop({ agents: [defineAgent({ name: 'brief', retainMs: 0, machine })] });
  await system.start('brief', 'k');
  const waiting = system.waitFor('brief', 'k', 'b', { timeoutMs: 60_000 }).catch(({ code }) => code);
  await system.inspect('brief', 'k');
  await system.restart({ downtimeMs: 5000 });
  expect(['NOT_FOUND', 'ACTOR_FINISHED']).toContain(await waiting);
});

it('lets no odd result, progress or event end the shard of an actor that is followed', async () => {
  const nested = (depth: number): unknown => (depth === 0 ? 0 : [nested(depth - 1)]);
  const run = ({ depth }, { progress }) => {
    progress(nested(depth + 1));
    return nested(depth);
  };
  const tool = defineTool({ name: 'deep', input: z.object({ depth: z.number() }), run });
  const machine = createMachine({
    initial: 'idle',
    states: {
      idle: { on: { go: 'busy', odd: { actions: raise({ type: 7 as never }, { delay: 1 }) } } },
      busy: { invoke: { src: tool, input: ({ event }) => event, onDone: 'idle', onError: 'idle' } },
    },
  });
  const system = await shop({ agents: [defineAgent({ name: 'a', plain: true, history: true, machine })] });
  const watching = system.waitFor('a', 'k', ({ status }) => status === 'failed');
  await Promise.all(upTo(9).map((more) => system.send('a', 'k', { type: 'go', depth: 246 + more })));
  await system.send('a', 'k', { type: 'odd' });
  await watching;
  expect((await system.history('a', 'k')).filter(({ to }) => to === 'idle').length).toBeGreaterThan(9);
  expect(await system.stats()).toMatchObject({ shardRestarts: 0 });
});
