import { cpSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { databaseFile, META_KEY, openDatabase, plainFile } from '../../src/store/lmdb-files.js';
import { foldedRecordsOf } from '../../src/store/lmdb-records.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { contextOf, fixture, seenBy, startHost } from './support.js';

const agents = fixture('agents.js');
const start = (dataDir: string, options = {}) => startSystem({ agents, dataDir, workers: 1, ...options });

const KEYS = [
  ...['Büro 3/door:1', 'a.b.*', '__proto__', '', ' ', 'tab\there', 'line\nbreak', '\0', '"\\', '{"$":', '\ud800', '🚪'],
  ...['k'.repeat(2000), `${'k'.repeat(1999)}l`, '扉'.repeat(595), '扉'.repeat(4096)],
];

describe('a restart', () => {
  it('with another number of workers keeps context values, any key, duplicate marks and dead letters', {
    tags: 'slow',
  }, async () => {
    const dataDir = scratchFolder();
    const values = {
      date: new Date(0),
      map: new Map([['a', new Set([1n])]]),
      floats: new Float32Array([0.5]),
      bytes: new Uint8Array([1, 2, 3]),
      absent: undefined,
      zero: -0,
    };
    const first = await start(dataDir, { workers: 3 });
    const subjects: unknown[] = [];
    first.subscribe('hello', ({ subject }) => subjects.push(subject ?? ''));
    await first.send('list', 'values', { type: 'add', id: 'once', data: values });
    await first.send('list', 'values', { type: 'checked' });
    for (const key of KEYS) {
      await first.send('list', key, { type: 'add', data: 'sent' });
      await first.send('list', key, { type: 'pass', data: { to: key, event: { type: 'add', data: 'told' } } });
      await first.send('list', key, { type: 'shout', data: { type: 'hello' } });
    }
    await first.idle();
    const deadLetters = await first.deadLetters.list();
    expect(deadLetters).toHaveLength(1);
    expect(subjects).toHaveLength(KEYS.length);
    await first.stop();

    const second = await start(dataDir, { workers: 2 });
    await second.send('list', 'values', { type: 'add', id: 'once', data: values });
    expect(await seenBy(second, 'list', 'values')).toStrictEqual([values]);
    for (const key of KEYS) expect(await contextOf(second, 'list', key)).toEqual({ key, seen: ['sent', 'told'] });
    expect(await second.deadLetters.list()).toEqual(deadLetters);
    expect(await second.stats()).toMatchObject({ accepted: 1, duplicates: 1, processed: 0 });
  });

  it('after a kill keeps a deadline, and fires an overdue timer before a later event', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const set = (key: string, data: number) => ['alarm', key, { type: 'set', data }];
    const host = startHost({ dataDir, hold: true, send: [set('far', 600_000), set('near', 300)] });
    await eventually(() => expect(host.lines).toContain('started'));
    host.child.kill('SIGKILL');
    const killedAt = Date.now();
    await host.ended;
    await eventually(() => expect(Date.now()).toBeGreaterThan(killedAt + 300));

    const system = await start(dataDir);
    await system.send('alarm', 'near', { type: 'cancel' });
    expect((await system.inspect('alarm', 'near'))?.value).toBe('ringing');
    const { context, timers } = (await system.inspect('alarm', 'far', { details: true })) as any;
    expect(Date.parse(timers[0].at)).toBe(context.setAt + 600_000);
  });
});

it.each([true, false])(
  'reads passivated actors back from folded records (sync: %s)',
  { tags: 'slow' },
  async (sync) => {
    const dataDir = scratchFolder();
    const options = { partitions: 2, workers: 2, maxActiveActors: 4, passivateAfterMs: 10, sync };
    const keys = [...KEYS, ...upTo(84).map(String)];
    const system = await start(dataDir, options);
    for (const _ of upTo(4)) {
      await Promise.all(keys.map((key) => system.send('counter', key, { type: 'count', data: 'x'.repeat(30_000) })));
    }
    await system.send('alarm', 'asleep', { type: 'set', data: 100 });
    await eventually(async () => expect(await system.stats()).toMatchObject({ timersFired: 1, activeActors: 0 }));
    await system.stop();

    const database = openDatabase(databaseFile(dataDir), { readOnly: true });
    const folded = [0, 1].flatMap((partition) => [...foldedRecordsOf(plainFile(database)).scan(partition, 'a', '')]);
    await database.close();
    expect(folded.length).toBeGreaterThanOrEqual(keys.length);

    const next = await start(dataDir);
    await Promise.all(keys.map((key) => next.send('counter', key, { type: 'count' })));
    const counts = (await next.actors({ agent: 'counter' })).map(({ key, context }: any) => [key, context.count]);
    expect(new Map(counts as [string, number][])).toEqual(new Map(keys.map((key) => [key, 5])));
  },
);

describe('a data folder', () => {
  const locked = { code: 'STORE_LOCKED', message: expect.stringContaining(`process ${process.pid}`) };

  it('refuses a second process and a second system, and the first goes on', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const starts = await Promise.allSettled([start(dataDir), start(dataDir), start(dataDir)]);
    const winners = starts.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
    expect(starts.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []))).toMatchObject([
      locked,
      locked,
    ]);
    await expect(start(dataDir)).rejects.toMatchObject(locked);
    expect((await startHost({ dataDir }).ended).lines).toEqual(['STORE_LOCKED']);
    await winners[0]!.send('list', 'k', { type: 'add', data: 1 });
    await winners[0]!.stop();
    expect(await seenBy(await start(dataDir), 'list', 'k')).toEqual([1]);
  });

  it('goes to exactly one of the processes that race for it after a kill', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const killed = startHost({ dataDir, hold: true });
    await eventually(() => expect(killed.lines).toContain('started'));
    killed.child.kill('SIGKILL');
    await killed.ended;
    const rivals = upTo(3).map(() => startHost({ dataDir, hold: true }));
    await eventually(() => expect(rivals.flatMap(({ lines }) => lines)).toHaveLength(3));
    expect(rivals.flatMap(({ lines }) => lines).sort()).toEqual(['STORE_LOCKED', 'STORE_LOCKED', 'started']);
    for (const { child } of rivals) child.kill('SIGKILL');
  });

  it('is locked under every name, however long, and a copy of it is not', { tags: 'slow' }, async () => {
    const short = join(scratchFolder(), 'data');
    const long = join(scratchFolder(), 'long'.repeat(40));
    mkdirSync(short);
    symlinkSync(short, long);
    const first = await start(short);
    await expect(start(long)).rejects.toMatchObject(locked);
    await first.stop();

    await start(long);
    await expect(start(short)).rejects.toMatchObject(locked);
    const copy = scratchFolder();
    cpSync(short, copy, { recursive: true, filter: (file) => !statSync(file).isSocket() });
    expect((await (await start(copy)).readiness()).ready).toBe(true);
  });

  it('is private to its user, and keeps no socket after a stop', async () => {
    const dataDir = join(scratchFolder(), 'new', 'data');
    await (await start(dataDir)).stop();
    expect(statSync(dataDir).mode & 0o077).toBe(0);
    expect(readdirSync(dataDir).sort()).toEqual(['owner', 'store.mdb', 'store.mdb-lock']);
  });

  it('is refused with another number of partitions, or in a newer format', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    await (await start(dataDir, { partitions: 4 })).stop();
    await expect(start(dataDir, { partitions: 8 })).rejects.toMatchObject({
      code: 'STORE_INCOMPATIBLE',
      message: expect.stringContaining('has 4 partitions, not 8'),
    });
    const database = openDatabase(databaseFile(dataDir));
    await database.put(META_KEY, Buffer.from('{"format":999}'));
    await database.close();
    await expect(start(dataDir)).rejects.toMatchObject({
      code: 'STORE_INCOMPATIBLE',
      message: expect.stringMatching(/format 999.*Upgrade callboard/),
    });
  });

  it('is refused when it is a file', async () => {
    await expect(start(agents)).rejects.toMatchObject({
      code: 'STORE_FAILED',
      message: expect.stringContaining(agents),
    });
  });

  it.each([
    ['text', 'version https://git-lfs.github.com/spec/v1\n'],
    ['zeros', Buffer.alloc(65_536)],
  ])('is refused when its store is %s', { tags: 'slow' }, async (_, content) => {
    const dataDir = scratchFolder();
    writeFileSync(join(dataDir, 'store.mdb'), content);
    expect(await startHost({ dataDir }).ended).toMatchObject({ code: 1, lines: ['STORE_FAILED'] });
  });

  it('opens although a power cut has emptied its small files', async () => {
    const dataDir = scratchFolder();
    mkdirSync(join(dataDir, 'running'));
    for (const file of ['owner', 'running/strikes.json', 'running/turn-0']) writeFileSync(join(dataDir, file), '');
    expect((await (await start(dataDir)).readiness()).ready).toBe(true);
  });
});
