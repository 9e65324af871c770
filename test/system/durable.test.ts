import { fileURLToPath } from 'node:url';
import { createTestSystem, everyCrashPoint, type TestSystem } from 'callboard/testing';
import { describe, expect, it } from 'vitest';
import { embeddedContents } from '../../src/backup/from-embedded.js';
import { openToRead } from '../../src/cli/stored-system.js';
import { TABLES } from '../../src/store/records.js';
import { cli } from '../cli/child.js';
import { call, handlerOf, serve } from '../http/support.js';
import { startProgram } from '../support/programs.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { behavesDurably, byActor, expectNoGap, gate, KEYS, listen, printed, shout, shoutAll } from './durable-suite.js';

const fixture = (name: string): string => fileURLToPath(new URL(`./fixtures/${name}`, import.meta.url));
const agents = fixture('agents.js');
const start = (dataDir = scratchFolder()) => startSystem({ agents, dataDir, partitions: 4 });
const projection = (options: object, onLine?: Parameters<typeof startProgram>[1]) =>
  startProgram([process.execPath, fixture('projection.js'), JSON.stringify(options)], onLine);

describe('a durable subscription in the test system', () => {
  behavesDurably(
    () => createTestSystem({ agents }),
    (system) => (system as TestSystem).advance(30_000),
  );

  it('outlasts a restart, and lets a handler do real I/O without the clock moving', async () => {
    const system = await createTestSystem({ agents });
    const seen: unknown[] = [];
    const save = async ({ type }: { type: string }) => {
      await new Promise((resolve) => setTimeout(resolve, 5));
      seen.push(type);
    };
    system.subscribe('alarm.rang', save, { durable: 'alarms' });
    await system.send('alarm', 'a', { type: 'set', data: 1000 });
    await system.restart({ downtimeMs: 5000 });
    const time = system.now();
    await system.idle();
    expect([seen, system.now()]).toEqual([['alarm.rang'], time]);
  });

  it('misses nothing, wherever the process dies', async () => {
    await everyCrashPoint({ agents, partitions: 2 }, async (system) => {
      const { events } = listen(system);
      for (const n of upTo(2)) await shout(system, 'key-1', n);
      await system.publish('news.own', { type: 'own', subject: 'key-2', data: 1 });
      await system.idle();
      expect(
        byActor(events)
          .slice(0, 2)
          .map((numbers) => [...new Set(numbers)]),
      ).toEqual([[1, 2], [1]]);
    });
  });
});

describe('a durable subscription on the embedded store', () => {
  behavesDurably(start);

  it("keeps a publisher's order when its calls wait for room, and one actor has most of them", {
    tags: 'slow',
  }, async () => {
    const system = await start();
    const { data } = listen(system, 'lists.>');
    const pad = 'x'.repeat(100_000);
    const publish = (n: number) =>
      system.publish('lists.all', { type: 'none', subject: n % 10 ? 'a' : `${n}`, data: n, pad });
    await Promise.all(upTo(150).map(publish));
    await system.idle();
    expect(data()).toEqual(upTo(150));
  });

  it('misses nothing through kill -9', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const { lines } = await projection(
      { dataDir, flood: KEYS },
      { onLine: (line, child) => line === 'accepted 40' && child.kill('SIGKILL') },
    ).ended;
    const system = await start(dataDir);
    expect((await system.subscriptions.list())[0]).not.toHaveProperty('subscriber');
    const { events } = listen(system);
    await system.idle();
    expectNoGap([...printed(lines), ...events], 40);
  });

  it('is in every partition once the first send after it has resolved', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    expect((await projection({ dataDir, killAfterSend: true }).ended).signal).toBe('SIGKILL');
    const system = await start(dataDir);
    await shoutAll(system, [1]);
    await system.idle();
    expect(await system.subscriptions.list()).toMatchObject([{ backlog: KEYS.length }]);
  });

  it('lets the call under way finish at a stop, sends and all, and goes on from the next event', {
    tags: 'slow',
  }, async () => {
    const dataDir = scratchFolder();
    const first = await start(dataDir);
    const [called, mayEnd] = [gate(), gate()];
    listen(first).off();
    await Promise.all(upTo(4).map((n) => shout(first, 'a', n)));
    const handler = async ({ data }: { data?: unknown }) => {
      if (data === 2) await Promise.all([called.open(), mayEnd.opened]);
      await first.send('list', 'copy', { type: 'add', data });
    };
    first.subscribe('news.>', handler, { durable: 'news' });
    await called.opened;
    const stopped = first.stop();
    mayEnd.open();
    await stopped;
    expect(() => listen(first)).toThrow(expect.objectContaining({ code: 'STOPPED' }));
    expect(first.logs.filter(({ level }) => level !== 'debug' && level !== 'info')).toEqual([]);
    const second = await start(dataDir);
    const { data } = listen(second);
    await second.idle();
    expect([(await second.inspect('list', 'copy'))!.context.seen, data()]).toEqual([
      [1, 2],
      [3, 4],
    ]);
  });

  it("gets the runtime's announcements from while it was away, and logs a failure and a full backlog", {
    tags: 'slow',
  }, async () => {
    const dataDir = scratchFolder();
    const first = await start(dataDir);
    listen(first, 'callboard.agent.ready', 'starts');
    first.subscribe('news.>', () => Promise.reject(new Error('no')), { durable: 'small', maxBytes: 300 });
    for (const n of upTo(2)) await shout(first, 'a', n);
    await first.idle();
    await first.stop();
    expect(first.logs).toContainEqual(expect.objectContaining({ subscription: 'small', reason: 'no', attempts: 1 }));
    expect(first.logs).toContainEqual(expect.objectContaining({ level: 'error', subscription: 'small', missed: 1 }));
    const second = await start(dataDir);
    await eventually(async () => expect((await second.subscriptions.list())[1]).toMatchObject({ backlog: 4 }));
  });

  it('can be listed and removed over HTTP and on the command line, which frees what it kept', {
    tags: 'slow',
  }, async () => {
    const dataDir = scratchFolder();
    const system = await start(dataDir);
    for (const name of ['one', 'two.b', 'three']) listen(system, 'news.>', name).off();
    await shoutAll(system, upTo(200));
    await system.idle();
    const url = await serve(handlerOf(system));
    expect((await call(`${url}/api/subscriptions`, { as: 'view' })).json).toEqual(await system.subscriptions.list());
    const remove = () => call(`${url}/api/subscriptions/two.b/remove`, { as: 'operate', method: 'POST' });
    expect([(await remove()).status, (await remove()).status]).toEqual([204, 404]);
    const run = (...args: string[]) => cli(['subscriptions', ...args, '--data-dir', dataDir]);
    expect(await run('remove', 'one')).toMatchObject({ code: 0, stderr: '' });
    expect((await system.audit.list()).map(({ caller }) => caller)).toEqual(['operate', expect.any(String)]);
    await system.stop();
    expect((await run()).stdout).toMatch(/^NAME .*\nthree +news\.> +1,600 +[\d,]+ +0 +-\n$/);
    expect(await run('remove', 'three', '--agents', agents)).toMatchObject({ code: 0 });
    const database = openToRead(dataDir);
    const tables = new Set<string>();
    for await (const piece of embeddedContents(database, dataDir).pieces) if ('table' in piece) tables.add(piece.table);
    await database.close();
    expect([TABLES.actors, TABLES.subscriptions, TABLES.backlogs].map((one) => tables.has(one))).toEqual([
      true,
      false,
      false,
    ]);
  });
});
