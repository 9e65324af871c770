// @module-tag slow
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { headers } from 'nats';
import { beforeEach, describe, expect, it } from 'vitest';
import { silentLogger } from '../../src/base/log.js';
import { encodeBundleEntry } from '../../src/cluster/bundle.js';
import { SystemStreams } from '../../src/cluster/system-streams.js';
import { connectToNats } from '../../src/nats/connection.js';
import { NatsLink } from '../../src/nats/link.js';
import { databaseFile, META_KEY, openDatabase } from '../../src/store/lmdb-files.js';
import { cli } from '../cli/child.js';
import { eventually, scratchFolder, startSystem } from '../support/systems.js';
import { makeFormat1, textsIn } from './format-1.js';
import { fixture, partitionsOf, seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
beforeEach(() => rig.reset());

const agents = fixture('agents.js');
const ONCE = { type: 'add', id: 'once', source: '/test', data: 1 };
const newFile = () => join(scratchFolder(), 'backup');

async function storeOfFormat(format: number): Promise<string> {
  const dataDir = scratchFolder();
  const system = await startSystem({ agents, dataDir, workers: 1, partitions: 4 });
  await system.send('list', 'a', ONCE);
  await system.stop();
  const database = openDatabase(databaseFile(dataDir));
  await database.put(META_KEY, Buffer.from(JSON.stringify({ format, partitions: 4 })));
  await database.close();
  return dataDir;
}

async function metaIn(dataDir: string): Promise<unknown> {
  const database = openDatabase(databaseFile(dataDir), { readOnly: true });
  const meta = JSON.parse(String(database.get(META_KEY)));
  await database.close();
  return meta;
}

describe('an embedded store of format 1', () => {
  it('is marked as format 2 by a system that starts on it, and by none that is refused', async () => {
    const dataDir = await storeOfFormat(1);
    await expect(startSystem({ agents, dataDir, partitions: 8 })).rejects.toThrow('4 partitions');
    expect(await metaIn(dataDir)).toEqual({ format: 1, partitions: 4 });
    const system = await startSystem({ agents, dataDir, workers: 1 });
    expect(await seenBy(system, 'a')).toEqual([1]);
    await system.stop();
    expect(await metaIn(dataDir)).toEqual({ format: 2, partitions: 4 });
  });

  it('is checked, inspected and exported without a change', async () => {
    const dataDir = await storeOfFormat(1);
    const before = readFileSync(join(dataDir, 'store.mdb'));
    for (const args of [
      ['check', agents],
      ['inspect', 'list', 'a'],
      ['export', newFile()],
    ])
      expect(await cli([...args, '--data-dir', dataDir])).toMatchObject({ code: 0 });
    expect(readFileSync(join(dataDir, 'store.mdb')).equals(before)).toBe(true);
  });
});

it('imports a backup of format 1 as format 2, and refuses one of format 3', async () => {
  const file = newFile();
  await cli(['export', file, '--data-dir', await storeOfFormat(1)]);
  const text = String(gunzipSync(readFileSync(file)));
  expect(text).toContain('"format":2');
  const importAs = (format: number, dataDir: string) => {
    writeFileSync(file, gzipSync(text.replace('"format":2', `"format":${format}`)));
    return cli(['import', file, '--data-dir', dataDir]);
  };
  const dataDir = scratchFolder();
  expect((await importAs(3, dataDir)).stderr).toMatch(/STORE_INCOMPATIBLE.*format 3.*Upgrade callboard/);
  expect(await importAs(1, dataDir)).toMatchObject({ code: 0 });
  expect(await metaIn(dataDir)).toMatchObject({ format: 2 });
  expect(await seenBy(await startSystem({ agents, dataDir, workers: 1 }), 'a')).toEqual([1]);
});

describe('a cluster of format 1', () => {
  const META = 'callboard_META';
  const LOGS = [0, 1, 2, 3].map((partition) => `callboard_LOG_${partition}`);
  const append = (subject: string, text: string) => rig.client.jetstream().publish(subject, Buffer.from(text));
  const subjectsOf = async (stream: string) => (await (await rig.streams()).info(stream)).config.subjects;

  const messagesOf = (stream: string) => textsIn(rig, stream);
  const lastLineOf = async (log: string) => JSON.parse((await messagesOf(log)).at(-1)!.split('\n')[0]!);
  const everything = () => Promise.all([subjectsOf(META), ...[META, ...LOGS].map(messagesOf)]);

  const makeOldCluster = () => makeFormat1(rig, (node) => node.send('list', 'a', ONCE));

  /** What an old node that has the first partition writes to keep it. */
  const beat = async () =>
    append('callboard.sys.log.0', `${JSON.stringify({ ...(await lastLineOf(LOGS[0]!)), kind: 'beat' })}\n`);

  const eventOf = (data: string) =>
    JSON.stringify({ specversion: '1.0', id: crypto.randomUUID(), source: '/test', type: 'add', subject: 'a', data });

  function publishOldCopy(data: string) {
    const copy = headers();
    copy.set('Callboard-Copy', 'callboard lists.a');
    return rig.client.jetstream().publish('lists.a', Buffer.from(eventOf(data)), { headers: copy });
  }

  async function waitInOldInput(): Promise<void> {
    const entry = { kind: 'event', subject: 'lists.a', key: 'a', json: eventOf('bundled'), hops: 0 } as const;
    await append('callboard.sys.mail.all', encodeBundleEntry(entry));
    await publishOldCopy('copied');
  }

  async function expectUpgraded(): Promise<void> {
    const entries = (await messagesOf(META)).map((text) => JSON.parse(text));
    const { identity } = entries.find((entry) => entry.identity);
    expect(await subjectsOf(META)).toEqual([`callboard.sys.${identity}.meta`]);
    expect(await subjectsOf(LOGS[3]!)).toEqual([`callboard.sys.${identity}.log.3`]);
    expect(entries).toContainEqual(expect.objectContaining({ upgradedTo: 2 }));
    // Release 0.1.0 refuses a log whose last line has no `epoch`.
    for (const log of LOGS) expect(Object.keys(await lastLineOf(log))).toEqual(['format', 'header']);
  }

  beforeEach(makeOldCluster);

  it('is upgraded by nodes that start together, and keeps its state, marks and waiting events', async () => {
    await rig.produce('lists.a', { type: 'add', subject: 'a', data: 2 });
    const [one, other] = await Promise.all([rig.node(), rig.node()]);
    await untilShared([
      [one, 2],
      [other, 2],
    ]);
    await one.send('list', 'a', ONCE);
    expect(await seenBy(other, 'a')).toEqual([1, 2]);
    await expectUpgraded();
  });

  it('reads the bundles that waited under the old subjects, and skips the copies of their events', async () => {
    await waitInOldInput();
    const node = await rig.node();
    await eventually(async () => expect(await seenBy(node, 'a')).toEqual([1, 'bundled']));
    // After the upgrade, such a copy is that of another site, which still runs the old release.
    await publishOldCopy('of another site');
    expect(await seenBy(node, 'a')).toEqual([1, 'bundled', 'of another site']);
    expect((await subjectsOf('callboard_INPUT')).filter((one) => one.startsWith('callboard.sys.mail.'))).toEqual([]);
  });

  it('gives the bundles under the old subjects to an export, and to nodes that start after the upgrade', async () => {
    await waitInOldInput();
    const link = new NatsLink(await connectToNats(rig.server.url), silentLogger);
    await (await SystemStreams.on(link, 'callboard')).establish([], undefined).finally(() => link.close());
    const file = newFile();
    await cli(['export', file, '--nats', rig.server.url]);
    const dataDir = scratchFolder();
    await cli(['import', file, '--data-dir', dataDir]);
    const copy = await startSystem({ agents, dataDir, workers: 1 });
    await eventually(async () => expect(await seenBy(copy, 'a')).toEqual([1, 'bundled']));
    const [one] = await Promise.all([rig.node(), rig.node()]);
    expect(await seenBy(one, 'a')).toEqual([1, 'bundled']);
  });

  it('gets a limit on its input stream', async () => {
    await rig.node();
    expect((await (await rig.streams()).info('callboard_INPUT')).config.max_bytes).toBeGreaterThan(0);
  });

  it('is checked and exported without a change', async () => {
    const before = await everything();
    for (const args of [
      ['check', agents],
      ['export', newFile()],
    ])
      expect(await cli([...args, '--nats', rig.server.url])).toMatchObject({ code: 0 });
    expect(await everything()).toEqual(before);
  });

  it('refuses a new node while an old one runs, and is upgraded when that has died', async () => {
    await beat();
    const meta = await messagesOf(META);
    let outcome: unknown;
    void rig.node().then(
      () => (outcome = 'started'),
      (error) => (outcome = error),
    );
    while (outcome === undefined) await beat();
    expect(outcome).toMatchObject({ code: 'STORE_LOCKED', message: expect.stringContaining('Stop every old node') });
    expect([await subjectsOf(META), await messagesOf(META)]).toEqual([['callboard.sys.meta'], meta]);
    for (const log of LOGS) expect(await lastLineOf(log)).toHaveProperty('epoch');
    expect(await seenBy(await rig.node(), 'a')).toEqual([1]);
    await expectUpgraded();
  });

  it.each([0, 2, 4])('finishes an upgrade that was interrupted after %i logs', async (done) => {
    await (await rig.streams()).update(META, { subjects: ['callboard.sys.abc.meta'] });
    if (done > 0) await append('callboard.sys.abc.meta', '{"identity":"abc"}');
    for (const [partition, log] of LOGS.slice(0, done).entries()) {
      const subject = `callboard.sys.abc.log.${partition}`;
      await (await rig.streams()).update(log, { subjects: [subject] });
      await append(subject, `${JSON.stringify({ format: 2, header: await lastLineOf(log) })}\n`);
    }
    expect(await seenBy(await rig.node(), 'a')).toEqual([1]);
    await expectUpgraded();
  });

  it('moves the subject again if somebody has put the old one back', async () => {
    await (await rig.node()).stop();
    await (await rig.streams()).update(META, { subjects: ['callboard.sys.meta'] });
    await rig.node({ agents: fixture('lists.js') });
    await expectUpgraded();
  });

  it('gives no share to an old node that stood by during the upgrade', async () => {
    const old = { rank: 9, versions: {}, holds: [], leaving: false, view: { id: 'old', shards: [] } };
    const presence = rig.client.subscribe('callboard.sys.*.presence', {
      callback: () => rig.client.publish('callboard.sys.presence', Buffer.from(JSON.stringify({ member: old }))),
    });
    const node = await rig.node();
    await rig.node();
    await eventually(async () => expect(await partitionsOf(node)).toHaveLength(2));
    expect(await node.nodes()).toHaveLength(2);
    expect(await seenBy(node, 'a')).toEqual([1]);
    presence.unsubscribe();
  });

  it.each([
    ['callboard.sys.meta', '{"upgradedTo":3}'],
    ['callboard.sys.log.1', '{"format":3}\n'],
  ])('is refused once a later release has written to %s', async (subject, text) => {
    await append(subject, text);
    await expect(rig.node()).rejects.toMatchObject({
      code: 'STORE_INCOMPATIBLE',
      message: expect.stringMatching(/format 3.*Upgrade callboard/),
    });
  });
});
