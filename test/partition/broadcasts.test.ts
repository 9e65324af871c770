import { describe, expect, it } from 'vitest';
import { emit } from 'xstate';
import { z } from 'zod';
import { broadcast, tell } from '../../src/index.js';
import { everyCrashPoint, type TestSystem } from '../../src/testing/index.js';
import { heldTool, start as startAllowing } from '../actor/support.js';
import { expectBalanced, upTo } from '../support/systems.js';
import { agentOf, fail, log, MINUTE, type Settings, start } from './support.js';

const note = log(({ event }) => event.data ?? event.type);
const door = (settings?: Settings) =>
  agentOf(
    {
      initial: 'shut',
      on: { note: { actions: note }, end: '.ended', bad: { actions: fail } },
      states: {
        shut: { on: { open: 'open', flip: { target: 'open', actions: note } } },
        open: {
          tags: 'unsafe',
          initial: 'quiet',
          on: { flip: { target: 'shut', actions: note } },
          states: { quiet: { on: { alarm: 'alarmed' } }, alarmed: {} },
        },
        ended: { type: 'final' },
      },
    },
    settings,
  );
const panel = (actions: unknown) => agentOf({ on: { fire: { actions } } }, { name: 'panel' });

async function fill(system: TestSystem<any>, events: Record<string, string[]>): Promise<void> {
  for (const [key, types] of Object.entries(events)) {
    await system.start('a', key);
    for (const type of types) await system.send('a', key, { type });
  }
}
const logs = async (system: TestSystem<any>) =>
  Object.fromEntries(
    (await system.actors({ agent: 'a', limit: Infinity })).map(({ key, context }) => [key, context.log]),
  );
const reached = async (system: TestSystem<any>) =>
  Object.entries(await logs(system)).flatMap(([key, log]) => (log.length > 0 ? key : []));

describe('a broadcast', () => {
  const long = `east/${'x'.repeat(2000)}`;

  it.each<[object, string[]]>([
    [{}, ['east/1', 'east/2', long, 'west/1']],
    [{ state: 'open' }, ['east/2', 'west/1']],
    [{ state: 'open.alarmed' }, ['west/1']],
    [{ state: { open: 'quiet' } }, ['east/2']],
    [{ tag: 'unsafe', prefix: 'east/' }, ['east/2']],
    [{ prefix: 'east/' }, ['east/1', 'east/2', long]],
    [{ prefix: 'north/' }, []],
  ])('with %j reaches the running actors that match', async (filter, keys) => {
    const { system, codes } = await start(door());
    await fill(system, {
      'east/1': [],
      'east/2': ['open'],
      'east/3': ['end'],
      'west/1': ['open', 'alarm'],
      [long]: [],
    });
    await system.broadcast('a', { type: 'note' }, filter);
    expect([(await reached(system)).sort(), await codes()]).toEqual([keys, []]);
    expect(await system.stats()).toMatchObject({ pending: 0 });
    expectBalanced(await system.stats());
  });

  it('reaches each actor once, and in order, wherever the process is killed', () =>
    everyCrashPoint({ agents: [door()], workers: 2, partitions: 4 }, async (system: TestSystem<any>) => {
      await fill(system, { x: [], y: [], z: ['open'] });
      for (const _ of upTo(2)) await system.broadcast('a', { type: 'flip' }, { id: 'once', caller: 'ada' });
      await system.send('a', 'x', { type: 'note' });
      expect(await logs(system)).toEqual({ x: ['flip', 'note'], y: ['flip'], z: ['flip'] });
      expect(await system.audit.list()).toMatchObject([
        { kind: 'operation', outcome: 'broadcast', agent: 'a', caller: 'ada', input: { type: 'flip', id: 'once' } },
      ]);
    }));

  it("from a machine keeps its place among the turn's other outputs, wherever the process is killed", () => {
    const send = (data: number) => ({ type: 'note', data });
    const actions = [
      tell('a', 'x', send(1)),
      broadcast('a', send(2)),
      tell('a', 'x', send(3)),
      tell('a', 'new', send(4)),
    ];
    const agents = [door(), panel(actions)];
    return everyCrashPoint({ agents, workers: 2, partitions: 4 }, async (system: TestSystem<any>) => {
      await fill(system, { y: [] });
      await system.send('panel', 'p', { type: 'fire' });
      expect(await logs(system)).toEqual({ x: [1, 2, 3], y: [2], new: [4] });
    });
  });

  it('judges each actor by the state that it had when the broadcast came', async () => {
    const actions = [
      broadcast('a', { type: 'note' }, { state: 'shut' }),
      ...['x', 'y'].map((key) => tell('a', key, { type: 'flip' })),
    ];
    const { system } = await start([door(), panel(actions)]);
    await fill(system, { x: [], y: ['open'] });
    await system.send('panel', 'p', { type: 'fire' });
    expect(await logs(system)).toEqual({ x: ['note', 'flip'], y: ['flip'] });
  });

  it('keeps the order of more broadcasts than a partition works on at once', async () => {
    const actions = upTo(100).map((data) => broadcast('a', { type: 'note', data }));
    const { system } = await start([door(), panel(actions)], { partitions: 2 });
    await fill(system, { x: [], y: [] });
    await system.send('panel', 'p', { type: 'fire' });
    expect(await logs(system)).toEqual({ x: upTo(100), y: upTo(100) });
  });

  it.each([0, MINUTE])('is dropped if its actor finishes while it waits (retainMs: %i)', async (retainMs) => {
    const { tool, running } = heldTool();
    const states = {
      busy: { invoke: { src: tool, onDone: 'idle' } },
      idle: { on: { end: 'ended', note: {} } },
      ended: { type: 'final' },
    };
    const agent = agentOf({ entry: emit({ type: 'began' }), initial: 'busy', states }, { retainMs });
    const { system, end, codes } = await startAllowing(agent);
    await fill(system, { k: ['end'] });
    await system.broadcast('a', { type: 'note' });
    await end(running[0]);
    expect([system.emitted.length, await codes(), (await system.stats()).dropped]).toEqual([1, [], 1]);
    expectBalanced(await system.stats());
  });

  it('waits for a parked actor that matches', async () => {
    const { system, deploy } = await start(door());
    await fill(system, { x: ['open'], y: [] });
    await deploy(agentOf({ initial: 'shut', states: { shut: {} }, on: { note: { actions: note } } }));
    await system.broadcast('a', { type: 'note' }, { prefix: 'x' });
    await deploy(door());
    expect(await logs(system)).toEqual({ x: ['note'], y: [] });
  });

  it.each<[string, Settings, object, object, string]>([
    ['bad data', { events: { note: z.number() } }, { data: 'one' }, {}, 'INVALID_DATA'],
    ['a type of the runtime', {}, { type: 'xstate.init' }, {}, 'INVALID_EVENT'],
    ['too much data', {}, { data: 'x'.repeat(70_000) }, {}, 'LIMIT_EXCEEDED'],
    ['a misspelt filter', {}, {}, { tags: 'unsafe' }, 'INVALID_OPTION'],
    ['a misspelt state', {}, {}, { state: 'opne' }, 'INVALID_OPTION'],
    ['a misspelt tag', {}, {}, { tag: 'unsfae' }, 'INVALID_OPTION'],
    ['no signature', { signedBy: ['spiffe://example.org/reader'] }, {}, {}, 'UNSIGNED_EVENT'],
  ])('with %s is refused once', async (_, settings, fields, filter, code) => {
    const event = { type: 'note', ...fields };
    const { system, codes } = await start([
      door({ ...settings, autostart: ['x', 'y'] }),
      panel(broadcast('a', event, filter)),
    ]);
    await expect(system.broadcast('a', event, filter)).rejects.toMatchObject({ code });
    await system.send('panel', 'p', { type: 'fire' });
    expect([await codes(), await reached(system), await system.audit.list()]).toEqual([[code], [], []]);
  });

  it('from an agent that `signedBy` lists is taken as signed by it', async () => {
    const signer = 'spiffe://example.org/agents/panel';
    const vault = agentOf(
      { on: { note: { actions: log(({ event }) => event.signedBy) } } },
      { signedBy: [signer], autostart: ['x'] },
    );
    const { system } = await start([vault, panel(broadcast('a', { type: 'note' }))], { trustDomain: 'example.org' });
    await system.send('panel', 'p', { type: 'fire' });
    expect(await logs(system)).toEqual({ x: [signer] });
  });
});
