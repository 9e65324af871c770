// @module-tag slow
import { join } from 'node:path';
import { connectSystem, type System } from 'callboard';
import { afterEach, describe, expect, it } from 'vitest';
import { cli } from '../cli/child.js';
import { startProgram } from '../support/programs.js';
import { eventually, scratchFolder, startSystem } from '../support/systems.js';
import { fixture, seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
afterEach(rig.reset);

const agents = fixture('alarms.js');
const jetstream = { leaseMs: 1000 };
const DOORS = 600;

async function killWhileDelivering(where: object): Promise<void> {
  const options = JSON.stringify({ agents, doors: DOORS, ...where });
  const { lines, stderr } = await startProgram(
    ['env', 'DAWDLE=1', process.execPath, fixture('broadcaster.js'), options],
    {
      onLine: (line, child) => line === 'accepted' && child.kill('SIGKILL'),
    },
  ).ended;
  expect(lines, stderr).toContain('accepted');
}

/** How many doors have seen what. */
async function tally(system: System<any>): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  for (const { context } of await system.actors({ agent: 'door', limit: Infinity }))
    counts[String(context.seen)] = (counts[String(context.seen)] ?? 0) + 1;
  return counts;
}

async function expectFinished(system: System<any>): Promise<void> {
  await Promise.all([system.send('door', 'door-599', { type: 'note' }), system.send('door', 'new', { type: 'note' })]);
  const expected = { flip: DOORS - 1, 'flip,note': 1, note: 1 };
  expect(await tally(system)).toEqual(expected);
  await system.broadcast('door', { type: 'flip' }, { id: 'once' });
  expect(await tally(system)).toEqual(expected);
  expect(await system.deadLetters.list()).toEqual([]);
}

describe('a broadcast whose process is killed', () => {
  it('is finished by the next start, ahead of later events', async () => {
    const dataDir = scratchFolder();
    await killWhileDelivering({ dataDir });
    await expectFinished(await startSystem({ agents, dataDir }));
  });

  it('is finished by other nodes', async () => {
    await killWhileDelivering({ nats: rig.server.url, jetstream });
    const [first] = await Promise.all([rig.node({ agents, jetstream }), rig.node({ agents, jetstream })]);
    await expectFinished(first);
  });

  it.each([
    ['a folder', 3],
    ['a cluster', 6],
  ])('survives the export of %s, and an import with %i partitions', async (source, partitions) => {
    const [from, dataDir, file] = [scratchFolder(), scratchFolder(), join(scratchFolder(), 'backup')];
    const nats = source === 'a cluster' && rig.server.url;
    await killWhileDelivering(nats ? { nats, jetstream } : { dataDir: from });
    expect(await cli(['export', file, ...(nats ? ['--nats', nats] : ['--data-dir', from])])).toMatchObject({ code: 0 });
    expect(await cli(['import', file, '--data-dir', dataDir, '--partitions', `${partitions}`])).toMatchObject({
      code: 0,
    });
    const system = await startSystem({ agents, dataDir });
    await expectFinished(system);
    expect((await seenBy(system, 'a', 'clock')).lastIndexOf('began')).toBe(0);
  });
});

it('two nodes share broadcasts from a client and a machine, and run each autostart and each match once', async () => {
  const [first, second] = [await rig.node({ agents, jetstream }), await rig.node({ agents, jetstream })];
  await untilShared([
    [first, 2],
    [second, 2],
  ]);
  const client = await connectSystem<any>({ nats: rig.server.url, logger: false });
  const keys = Array.from({ length: 40 }, (_, number) => `door-${number}`);
  await Promise.all(keys.map((key) => client.start('door', key)));
  await client.broadcast('door', { type: 'flip' }, { state: 'shut' });
  await Promise.all(keys.map((key) => second.send('door', key, { type: 'note' })));
  await client.send('panel', 'p', { type: 'fire' });
  await first.stop();
  await client.idle();
  expect(await tally(client)).toEqual({ 'flip,note,flip': 40 });
  const now = Date.now() / 1000;
  for (const key of ['a', 'b', 'c', 'd']) {
    await eventually(async () => expect((await seenBy(client, key, 'clock')).at(-1)).toBeGreaterThan(now));
    const seen = await seenBy(client, key, 'clock');
    expect(seen).toEqual([...new Set(seen)]);
  }
  await client.stop();
});
