import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { connectSystem, type System } from 'callboard';
import { beforeEach, describe, expect, it } from 'vitest';
import { partitionOf } from '../../src/agent/keys.js';
import { readBackup, writeBackup } from '../../src/backup/backup-file.js';
import type { Contents, Piece } from '../../src/backup/contents.js';
import { exportCluster } from '../../src/backup/from-jetstream.js';
import { importToEmbedded } from '../../src/backup/to-embedded.js';
import { importToJetStream } from '../../src/backup/to-jetstream.js';
import { openStreams } from '../../src/cli/reach-cluster.js';
import { encodeBundleEntry } from '../../src/cluster/bundle.js';
import { cli, startCli } from '../cli/child.js';
import { scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture, seenBy, useServer } from './support.js';

const rig = useServer();
beforeEach(() => rig.reset());

const newFile = () => join(scratchFolder(), 'backup');
const onNats = (...args: string[]) => cli([...args, '--nats', rig.server.url, '--json']);
const inFolder = (dataDir: string, ...args: string[]) => cli([...args, '--data-dir', dataDir, '--json']);
const opened: string[] = [];
const site = {
  agents: fixture('site.js'),
  workers: 1,
  partitions: 4,
  policy: () => ({ effect: 'require_approval' }) as const,
  services: { unlock: (door: string) => void opened.push(door) },
};
const ODD_KEY = `ü\t\u2028\n${'k'.repeat(900)}`;

const stateOf = async (system: System<any>) => ({
  odd: await seenBy(system, ODD_KEY),
  door: await system.inspect('door', 'lobby', { details: true }),
  alarm: await system.inspect('alarm', 'a', { details: true }),
  approvals: await system.approvals.list(),
  audit: await system.audit.list(),
  deadLetters: (await system.deadLetters.list()).map(({ id, bytes }) => [id, bytes?.length]),
});

async function piecesIn(file: string): Promise<Piece[]> {
  const pieces = [];
  for await (const piece of (await readBackup(file)).pieces) pieces.push(piece);
  return pieces;
}

/** Some actors' records, and then perhaps a failure. */
function contents(count: number, failure?: Error): Contents {
  async function* pieces() {
    for (const n of upTo(count)) yield { partition: 0, table: 'a', key: `x/${n}`, value: `${n}`.padEnd(1000) };
    if (failure) throw failure;
  }
  return { heading: { partitions: 4, releases: [] }, pieces: pieces() };
}

describe('export and import', () => {
  it('move a running embedded system to JetStream and back, with the input that came meanwhile', {
    tags: 'slow',
    timeout: 120_000,
  }, async () => {
    const [dataDir, restored, first, second] = [scratchFolder(), scratchFolder(), newFile(), newFile()];
    const once = { type: 'add', id: 'once', source: '/test', data: 0 };
    const laptop = await startSystem({ ...site, dataDir });
    await laptop.send('list', 'a', once);
    await laptop.send('list', ODD_KEY, { type: 'add', data: new Map([[1n, new Date(0)]]) });
    await laptop.send('alarm', 'a', { type: 'set', data: 1e9 });
    await laptop.send('door', 'lobby', { type: 'unlock' });
    // It waits in the mailbox for as long as the call does.
    await laptop.send('door', 'lobby', { type: 'lock' });
    await Promise.all(upTo(12).map(() => laptop.send('list', 'a', { type: 'checked', data: 'x'.repeat(400_000) })));
    await laptop.idle();
    const state = await stateOf(laptop);
    expect(state).toMatchObject({ door: { mail: 1 }, alarm: { timers: [{}] }, approvals: [{ key: 'lobby' }] });
    expect((await inFolder(dataDir, 'export', first)).json()).toMatchObject({ actors: 4, calls: 1, deadLetters: 12 });
    expect(statSync(first).mode & 0o777).toBe(0o600);
    await laptop.stop();

    expect(await onNats('import', first)).toMatchObject({ code: 0 });
    const node = await rig.node(site);
    expect(await stateOf(node)).toEqual(state);
    await rig.produce('lists.x', { type: 'add', subject: 'a', data: 1 });
    const [running, full] = await Promise.all([onNats('export', newFile()), onNats('import', first)]);
    expect(running.json()).toMatchObject({ actors: 4, calls: 1, deadLetters: 12 });
    expect(full.stderr).toContain('is not empty');
    await node.stop();

    const client = await connectSystem<any>({ nats: rig.server.url, logger: false });
    await rig.produce('lists.x', { type: 'add', subject: 'a', data: 2 });
    await client.send('list', 'a', { type: 'add', data: 3 });
    await client.publish('lists.x', { type: 'add', subject: 'a', data: 4 });
    await client.stop();
    expect((await onNats('export', second)).json()).toMatchObject({ actors: 4, deadLetters: 12, unread: 3 });

    await rig.reset();
    const results = await Promise.all([
      inFolder(restored, 'import', second),
      onNats('import', second),
      inFolder(dataDir, 'import', second),
    ]);
    expect(results.map(({ code }) => code)).toEqual([0, 0, 1]);
    expect(results[2].stderr).toContain('already holds a system');
    for (const start of [() => startSystem({ ...site, dataDir: restored }), () => rig.node(site)]) {
      const system = await start();
      await Promise.all([system.send('list', 'a', { type: 'add', data: 5 }), system.send('list', 'a', once)]);
      expect(await seenBy(system, 'a')).toEqual([0, 1, 2, 3, 4, 5]);
      expect(await stateOf(system)).toEqual(state);
      await system.approvals.decide(state.approvals[0]!.id, { approve: true, by: 'guard' });
      await system.idle();
      expect(opened.splice(0)).toEqual(['lobby']);
      expect(await system.inspect('door', 'lobby')).toMatchObject({ value: 'locked', context: { seen: ['opened'] } });
    }
  });

  it('keep each message between actors once, and in order, when a node is killed in mid-flow', async () => {
    const [dataDir, file] = [scratchFolder(), newFile()];
    const flags = ['--nats', rig.server.url, '--workers', '1', '--partitions', '4', '--lease-ms', '1000'];
    const node = startCli(['run', fixture('agents.js'), ...flags]);
    await node.until(/"msg":"ready"/);
    const keys = ['a', 'b', 'c', 'd', 'e'];
    const pass = (n: number) =>
      Promise.all(
        keys.map((key, at) =>
          rig.produce('lists.x', {
            type: 'pass',
            subject: key,
            data: { to: keys.at(at - 1), event: { type: 'add', data: n } },
          }),
        ),
      );
    for (const n of upTo(200)) {
      if (n === 180) node.child.kill('SIGKILL');
      await pass(n);
    }
    await node.ended;
    expect(await onNats('export', file)).toMatchObject({ code: 0 });
    await importToEmbedded(await readBackup(file), dataDir);
    const system = await startSystem({ agents: fixture('agents.js'), dataDir });
    await system.idle();
    for (const key of keys) expect(await seenBy(system, key)).toEqual(upTo(200));
  });

  it('keep an output that only the stream still has, and know a repeat by its number', async () => {
    const [dataDir, file] = [scratchFolder(), newFile()];
    const { cluster, close } = await openStreams({ nats: rig.server.url });
    async function* pieces() {
      const meta = (partition: number, outputs: number, received: number[]) => ({
        partition,
        table: 'p',
        key: 'meta',
        value: JSON.stringify({ outputs, stamp: 0, received }),
      });
      yield* [meta(partitionOf('a', 2), 0, [2, 2]), meta(origin, 9, [])];
    }
    const origin = 1 - partitionOf('a', 2);
    await importToJetStream({ heading: { partitions: 2, releases: [] }, pieces: pieces() }, cluster);
    const items = [2, 3, 4, 3, 6].map((number, id) => {
      const event = { specversion: '1.0', id: `${id}`, source: '/test', type: 'add', data: number };
      const text = JSON.stringify({ agent: 'list', key: 'a', event });
      return encodeBundleEntry({ kind: 'letter', key: 'a', text, counted: true, hops: 1, origin, number });
    });
    await rig.client.jetstream().publish(await rig.internal('mail.all'), Buffer.from(items.join('')));
    await exportCluster(cluster, false, (contents) => writeBackup(file, contents));
    await close();
    await importToEmbedded(await readBackup(file), dataDir);
    const system = await startSystem({ agents: fixture('agents.js'), dataDir, workers: 1 });
    await system.idle();
    expect(await seenBy(system, 'a')).toEqual([3, 4, 6]);
  });

  it('move more than their heap could hold, through both stores', { tags: 'slow', timeout: 240_000 }, async () => {
    const [dataDir, files] = [scratchFolder(), [newFile(), newFile(), newFile()] as const];
    const actors = 120_000;
    await writeBackup(files[0], contents(actors));
    for (const args of [
      ['import', files[0], '--nats', rig.server.url, '--partitions', '2'],
      ['export', files[1], '--nats', rig.server.url],
      ['import', files[1], '--data-dir', dataDir, '--partitions', '128'],
      ['export', files[2], '--data-dir', dataDir],
    ]) {
      const result = await cli([...args, '--json'], { env: { NODE_OPTIONS: '--max-old-space-size=64' } });
      expect([result.stderr, result.json()]).toMatchObject(['', { actors }]);
    }
  });

  it('never let an interrupted import pass for a system', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const failure = new Error('the power went');
    await expect(importToEmbedded(contents(2000, failure), dataDir)).rejects.toThrow('the power went');
    await expect(startSystem({ ...site, dataDir })).rejects.toThrow('has not finished');
    await importToEmbedded(contents(0), dataDir);
    expect(await (await startSystem({ ...site, dataDir })).actors()).toEqual([]);

    const { cluster, close } = await openStreams({ nats: rig.server.url });
    await expect(importToJetStream(contents(2000, failure), cluster)).rejects.toThrow('the power went');
    await close();
    await expect(rig.node(site)).rejects.toThrow('has not finished');
  });

  it('refuse a file that is cut short or changed anywhere, and overwrite none', { tags: 'slow' }, async () => {
    const [file, broken] = [newFile(), newFile()];
    await writeBackup(file, contents(20));
    await expect(writeBackup(file, contents(1))).rejects.toThrow('exists');
    const [bytes, pieces] = [readFileSync(file), await piecesIn(file)];
    expect(pieces).toHaveLength(20);
    const read = (changed: Uint8Array | string) => {
      writeFileSync(broken, changed);
      return piecesIn(broken);
    };
    const refusal = { code: 'INVALID_FILE' };
    for (let at = 0; at < bytes.length; at++) {
      await expect(read(bytes.subarray(0, at))).rejects.toMatchObject(refusal);
      // Gzip's header, and the bits that pad its data, hold nothing of the backup.
      const outcome = await read(bytes.with(at, bytes[at]! ^ 4)).catch(({ code }) => code);
      expect([pieces, 'INVALID_FILE', 'STORE_INCOMPATIBLE']).toContainEqual(outcome);
    }
    const text = gunzipSync(bytes).toString();
    await expect(read(gzipSync(text.replace(/\.20\n$/, '')))).rejects.toThrow('cut short');
    await expect(read(gzipSync(text.replace(/^ax\/7\t.*\n/m, '')))).rejects.toThrow('lines are missing');
    await expect(read(gzipSync(text.replace('"version":1', '"version":2')))).rejects.toThrow('Upgrade callboard');
    await expect(read(text)).rejects.toThrow('not gzip');
  });
});

it.each([
  ['middle', 1],
  ['end', 0],
])(
  "refuses to export past a message that is gone from the %s of the system's own input",
  { tags: 'slow' },
  async (_, back) => {
    await (await rig.node(site)).stop();
    for (const data of upTo(3)) await rig.produce('lists.x', { type: 'add', subject: 'a', data });
    const streams = await rig.streams();
    const { state } = await streams.info('callboard_INPUT');
    await streams.deleteMessage('callboard_INPUT', state.last_seq - back);
    expect((await onNats('export', newFile())).stderr).toContain('--skip-lost-input');
    expect((await onNats('export', newFile(), '--skip-lost-input')).json()).toMatchObject({ unread: 2 });
  },
);
