import { existsSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { CallboardError, type CloudEvent, createSystem } from 'callboard';
import { describe, expect, it } from 'vitest';
import { startProgram } from '../support/programs.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { contextOf, fixture, nodeCommand, startHost } from './support.js';

const agents = fixture('agents.js');

function moduleOf(source: string): string {
  const file = join(scratchFolder(), 'agents.mjs');
  const resolved = source
    .replace("'callboard'", `'${new URL('../../dist/index.js', import.meta.url)}'`)
    .replace("'fixture'", `'${pathToFileURL(agents)}'`);
  writeFileSync(file, resolved);
  return file;
}

describe('createSystem', () => {
  it.each([
    [undefined, 'expected an object'],
    [{}, '`agents` is required'],
    [{ agents: new URL('data:text/javascript,') }, '`agents` must be the path or file URL'],
    [{ agents, worker: 2 }, 'unknown setting "worker"'],
    [{ agents, workers: 0 }, '`workers` must be a whole number from 1 to 128, not 0'],
    [{ agents, workers: '2' }, 'not "2"'],
    [{ agents, partitions: 129 }, '`partitions` must be'],
    [{ agents, durable: 'false' }, '`durable` must be true or false'],
    [{ agents, dataDir: '' }, '`dataDir` must be'],
    [{ agents, name: 'a.b' }, '`name` must be'],
    [{ agents, duplicateWindowMs: 1000 }, 'at least 120000'],
    [{ agents, logger: {} }, '`logger` must be'],
  ])('refuses bad options by name (%#)', async (options, message) => {
    const error = await createSystem(options as never).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(CallboardError);
    expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(message) });
  });

  it.each([
    ['is missing', () => 'no/such/agents.js', 'AGENTS_NOT_LOADED', "new URL('./agents.js', import.meta.url)"],
    ['is a folder', scratchFolder, 'AGENTS_NOT_LOADED', 'there is no agents module at'],
    ['is below a file', () => join(agents, 'agents.js'), 'AGENTS_NOT_LOADED', 'there is no agents module at'],
    ['exports no agent', () => moduleOf('export const n = 1;'), 'AGENTS_NOT_LOADED', 'exports no agent'],
    ['throws', () => moduleOf('throw new Error("no licence");'), 'AGENTS_NOT_LOADED', 'failed to load: no licence'],
    [
      'names two agents alike',
      () => moduleOf("import { list } from 'fixture'; export const a = list, b = { ...list };"),
      'INVALID_AGENT',
      'two agents are named "list"',
    ],
    [
      'has a misspelt action',
      () =>
        moduleOf(`import { defineAgent } from 'callboard'; import { list } from 'fixture';
          export const a = defineAgent({ name: 'a', machine: new list.machine.constructor({ entry: 'unlokc' }) });`),
      'UNSUPPORTED_MACHINE',
      'unlokc',
    ],
  ])('fails before it touches the store when the agents module %s', async (_, locate, code, message) => {
    const dataDir = join(scratchFolder(), 'data');
    await expect(startSystem({ agents: locate(), dataDir })).rejects.toMatchObject({
      code,
      message: expect.stringContaining(message),
    });
    expect(existsSync(dataDir)).toBe(false);
  });

  it('names a failure that only a worker has, and leaves the folder free', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const hostOnly = moduleOf(`import { isMainThread } from 'node:worker_threads'; export * from 'fixture';
      if (!isMainThread) throw new Error('main thread only');`);
    await expect(startSystem({ agents: hostOnly, dataDir })).rejects.toThrow('main thread only');
    const system = await startSystem({ agents: relative('.', agents), dataDir, workers: 1 });
    expect(await system.readiness()).toEqual({ ready: true, problems: [] });
  });

  it.each([
    ['exits', 'process.exit(7);', 'code: 7'],
    ['has a rejection that nothing handles', 'Promise.reject(new Error("no database"));', 'no database'],
  ])('fails, and does not wait for ever, when a worker %s while it loads the agents', async (_, code, message) => {
    const dying = moduleOf(`import { isMainThread } from 'node:worker_threads'; export * from 'fixture';
      if (!isMainThread) { await new Promise((resolve) => setTimeout(resolve, 300)); ${code} await new Promise(() => {}); }`);
    await expect(startSystem({ agents: dying, workers: 1 })).rejects.toMatchObject({
      code: 'AGENTS_NOT_LOADED',
      message: expect.stringContaining(message),
    });
  });

  it('refuses an agents module that is the program itself', async () => {
    const { lines, code } = await startProgram(nodeCommand('starts-itself.js', {})).ended;
    expect(lines).toEqual([expect.stringMatching(/^AGENTS_NOT_LOADED: .*a module of their own/)]);
    expect(code).toBe(1);
  });

  it('refuses an agents module that starts a system of its own in each worker', async () => {
    const file = moduleOf(`import { createSystem } from 'callboard'; import { isMainThread } from 'node:worker_threads';
      export * from 'fixture';
      if (!isMainThread) await createSystem({ agents: ${JSON.stringify(agents)}, durable: false });`);
    await expect(startSystem({ agents: file, workers: 1 })).rejects.toThrow('a module of their own');
  });

  it('announces each agent to a subscriber that is added right after it resolves', async () => {
    const system = await startSystem({ agents, workers: 1, durable: false });
    const ready: CloudEvent[] = [];
    system.subscribe('callboard.agent.ready', (event) => ready.push(event));
    await eventually(() => expect(ready.map(({ subject }) => subject)).toEqual(['alarm', 'asker', 'counter', 'list']));
    expect(ready[3]!.data).toMatchObject({ agent: 'list', version: 1, subscribe: ['lists.>'] });
  });
});

describe('stop', () => {
  it.each([true, false])(
    'lets the process exit by itself, with a timer set (durable: %s)',
    { tags: 'slow' },
    async (durable) => {
      const send = [['alarm', 'a', { type: 'set', data: 3_600_000 }]];
      const ended = await startHost({ dataDir: scratchFolder(), durable, workers: 2, send }).ended;
      expect(ended).toMatchObject({ code: 0, lines: ['started', 'stopped'] });
    },
  );

  it('under load, finishes what it took and what follows from that, and refuses the rest', {
    tags: 'slow',
  }, async () => {
    const dataDir = scratchFolder();
    const system = await startSystem({ agents, dataDir });
    const load = 'x'.repeat(4000);
    const sends = upTo(3000).map((n) => system.send('counter', `c${n % 10}`, { type: 'count', data: load }));
    for (const n of upTo(100)) {
      sends.push(system.send('list', 'from', { type: 'pass', data: { to: 'to', event: { type: 'add', data: n } } }));
    }
    const unanswered = system.ask('list', 'mute', { type: 'add' }).catch((error) => error.code);
    const stopped = system.stop();
    await expect(system.send('counter', 'c0', { type: 'count' })).rejects.toMatchObject({ code: 'STOPPED' });
    expect((await system.readiness()).ready).toBe(false);
    await Promise.all([...sends, stopped, system.stop()]);
    expect(await unanswered).toBe('STOPPED');
    expect(await system.stats()).toMatchObject({ processed: 3201, pending: 0 });
    await expect(system.inspect('counter', 'c0')).rejects.toMatchObject({ code: 'STOPPED' });
    await expect(system.idle()).rejects.toMatchObject({ code: 'STOPPED' });

    const next = await startSystem({ agents, dataDir, workers: 1 });
    for (const n of upTo(10)) expect((await contextOf(next, 'counter', `c${n - 1}`)).count).toBe(300);
    expect((await contextOf(next, 'list', 'to')).seen).toEqual(upTo(100));
  });
});
