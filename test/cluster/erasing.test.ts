// @module-tag slow
import { join } from 'node:path';
import { connectSystem } from 'callboard';
import { headers } from 'nats';
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { agents, backupWith, filesWith, fill, KEY, policy, SECRET, STAYS, services } from '../erasing/support.js';
import { startProgram } from '../support/programs.js';
import { eventually, scratchFolder, upTo } from '../support/systems.js';
import { fixture, untilShared, useServer } from './support.js';

const storeDir = scratchFolder();
const rig = useServer({ storeDir });
beforeEach(() => rig.reset());

const common = { agents, policy, services, partitions: 2 };
const where = () => ['--nats', rig.server.url];
/** The server removes some files a moment after it has answered. */
const expectServerClean = () => eventually(() => expect(filesWith(storeDir)).toEqual([]));

async function streamsWith(marker: string): Promise<string[]> {
  const [streams, found] = [await rig.streams(), [] as string[]];
  for (const { config, state } of await streams.list().next()) {
    for (let seq = Math.max(state.first_seq, 1); seq <= state.last_seq && !found.includes(config.name); seq++) {
      const message = await streams.getMessage(config.name, { seq }).catch(() => undefined);
      if (message && `${message.subject} ${message.string()}`.includes(marker)) found.push(config.name);
    }
  }
  return found;
}

/** Keeps the input stream from ever being empty, in which case the server would remove all its files anyway. */
function trickle(): void {
  const event = { type: 'ponder', subject: 'busy' };
  const timer = setInterval(() => rig.produce('customers.x', event).catch(() => {}), 20);
  onTestFinished(() => clearInterval(timer));
}

it('leaves no byte of a purged actor in the streams, the server, any cache or a backup', async () => {
  const [a, b] = [scratchFolder(), scratchFolder()];
  const first = await rig.node({ ...common, dataDir: a });
  const early = upTo(2).map((n) => ['customer', `${KEY}-${n}`]);
  for (const [, key] of early) await rig.produce('customers.x', { type: 'note', subject: key, data: SECRET });
  await rig.client.jetstream().publish(`meters.${KEY}`, Buffer.from(JSON.stringify(SECRET)));
  await eventually(() => expect(filesWith(a, [SECRET])).toHaveLength(2));
  // The first node keeps its cache of the partition that moves.
  const second = await rig.node({ ...common, dataDir: b });
  await untilShared([
    [first, 1],
    [second, 1],
  ]);
  const actors = [...early, ['meter', KEY], ...(await fill(first))];
  trickle();
  expect([filesWith(a, [SECRET]).length, filesWith(b, [SECRET]).length]).toEqual([2, 1]);
  expect(filesWith(storeDir, [SECRET]).length).toBeGreaterThanOrEqual(2);
  expect(await streamsWith(SECRET)).toEqual(expect.arrayContaining(['callboard_LOG_0', 'callboard_LOG_1']));
  expect(await backupWith(where())).not.toEqual([]);

  const client = await connectSystem({ nats: rig.server.url, logger: false });
  onTestFinished(() => client.stop());
  await Promise.all(actors.map(([agent, key]) => client.purge(agent!, key!, { caller: 'desk' })));
  await client.compact();

  expect([filesWith(a), filesWith(b), await streamsWith(KEY), await streamsWith(SECRET)]).toEqual([[], [], [], []]);
  await expectServerClean();
  expect(await backupWith(where())).toEqual([]);
  expect(await client.audit.list({ agent: 'meter', key: KEY })).toMatchObject([{ outcome: 'purge', caller: 'desk' }]);
  await first.stop({ timeoutMs: 100 });
  for (const at of [0, 1, 2, 3])
    expect((await second.inspect('customer', `other-${at}`))?.context.notes).toContain(STAYS);
}, 120_000);

it('erases the dead letters that never reached the actor, in whichever partition, and no others', async () => {
  const node = await rig.node({ ...common, partitions: 4 });
  const publish = (subject: string, body: string, fields: Record<string, string> = {}) => {
    const all = headers();
    for (const [name, value] of Object.entries(fields)) all.set(name, value);
    return rig.client.jetstream().publish(subject, Buffer.from(body), { headers: all });
  };
  for (const key of [KEY, `${KEY}2`, `j${KEY}`, '7', '77']) {
    await publish('customers.x', `{"subject": "${key}", "amount": 7, "data": `);
    await publish('customers.x', '{', { 'ce-specversion': '1.0', 'ce-subject': key });
    await publish(`meters.${key}`, '{', { 'Content-Type': 'application/json' });
    for (const partition of upTo(4))
      await rig.produce(`callboard.in.${partition - 1}.customers.x`, { type: 'checked', subject: key, data: 7 });
  }
  await node.idle();
  expect(await node.deadLetters.list()).toHaveLength(35);
  for (const agent of ['customer', 'meter']) for (const key of [KEY, '7']) await node.purge(agent, key);
  const left = await node.deadLetters.list();
  expect(left).toHaveLength(21);
  const texts = left.map(({ key, subject, headers, bytes }) =>
    [key, subject, headers?.['ce-subject'], Buffer.from(bytes ?? '')].join(),
  );
  expect(texts.filter((text) => !new RegExp(`${KEY}2|j${KEY}|77`).test(text))).toEqual([]);
});

it('compacts by itself for a node that was killed after the purge, and removes its cache', async () => {
  const dataDir = scratchFolder();
  const settings = { agents, nats: rig.server.url, dataDir, partitions: 2, jetstream: { leaseMs: 2000 } };
  const doomed = startProgram([process.execPath, fixture('node.js'), JSON.stringify(settings)]);
  await eventually(() => expect(doomed.lines).toContain('ready'));
  const client = await connectSystem({ nats: rig.server.url, logger: false });
  onTestFinished(() => client.stop());
  await client.send('customer', KEY, { type: 'note', data: SECRET });
  await eventually(() => expect(filesWith(join(dataDir, 'cache', 'callboard-0'), [SECRET])).toHaveLength(1));
  await client.purge('customer', KEY);
  // It shares the folder, and so has its caches beside the other's.
  await rig.node({ ...settings, policy, compactAfterMs: 1000 });
  doomed.child.kill('SIGKILL');
  await eventually(() => expect([filesWith(dataDir), filesWith(storeDir)]).toEqual([[], []]));
}, 120_000);

it('leaves a bound stream as it is, and clears all else', async () => {
  const subjects = ['customers.*', 'meters.*'];
  await (await rig.streams()).add({ name: 'EVENTS', subjects });
  const dataDir = scratchFolder();
  const node = await rig.node({ ...common, dataDir, jetstream: { inputStream: 'EVENTS' } });
  await rig.produce('customers.x', { type: 'note', subject: KEY, data: SECRET });
  await node.purge('customer', KEY);
  await node.compact();
  expect([await streamsWith(SECRET), await streamsWith(KEY), filesWith(dataDir)]).toEqual([['EVENTS'], ['EVENTS'], []]);
  expect(await backupWith(where())).toEqual([]);
}, 120_000);
