import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import type { System } from 'callboard';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { readBackup, writeBackup } from '../../src/backup/backup-file.js';
import { exportCluster } from '../../src/backup/from-jetstream.js';
import { repartition } from '../../src/backup/repartition.js';
import { importToEmbedded } from '../../src/backup/to-embedded.js';
import { importToJetStream } from '../../src/backup/to-jetstream.js';
import { closing } from '../../src/cli/reach.js';
import { openStreams } from '../../src/cli/reach-cluster.js';
import { encodeBundleEntry } from '../../src/cluster/bundle.js';
import { storedEnd } from '../../src/cluster/stored-logs.js';
import { startCli } from '../cli/child.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture, seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
beforeEach(() => rig.reset());

const agents = fixture('bank.js');
const keys = upTo(8).map((n) => `account-${n}`);
const PARTITIONS = [0, 1, 2, 3];
const newFile = () => join(scratchFolder(), 'backup');
const startNode = () => rig.node({ agents, jetstream: { leaseMs: 2000 } });
const firstOf = async (stream: string) => (await (await rig.streams()).info(`callboard_${stream}`)).state.first_seq;

async function streams() {
  const { cluster, close } = await openStreams({ nats: rig.server.url });
  onTestFinished(close);
  return cluster;
}

/** Odd transfers are tells, and even ones are asks. */
function transfer(id: number): Promise<void> {
  const data = { id, amount: id, from: keys[id % 8], to: keys[(id * id + (id >> 3)) % 7] };
  if (id % 2 === 1) return rig.produce('bank.x', { type: 'pay', subject: data.from, data });
  return rig.produce('tellers.x', { type: 'move', subject: `${id}`, data });
}

/** Makes transfers one after the other, as fast as `node` keeps up with them. */
function startLoad(node: System<any>) {
  const load = { accepted: 0, stopped: false, stop };
  const done = (async () => {
    while (!load.stopped) {
      await transfer(load.accepted + 1);
      if (++load.accepted % 20 === 0) await node.inspect('account', keys[load.accepted % 7]!);
    }
  })();
  function stop(): Promise<void> {
    load.stopped = true;
    return done;
  }
  onTestFinished(stop);
  return load;
}

/** Checks that the transfers up to some number have each happened once and wholly, and returns that number. */
async function countTransfers(system: System<any>): Promise<number> {
  await system.idle();
  const accounts = await Promise.all(keys.map(async (key) => (await system.inspect('account', key))?.context));
  const sorted = (lists: number[][]) => lists.flat().sort((a, b) => a - b);
  const paid = sorted(accounts.map((account) => account?.paid ?? []));
  expect(paid).toEqual(upTo(paid.length));
  expect(sorted(accounts.map((account) => account?.got ?? []))).toEqual(paid);
  expect(sorted(await Promise.all(keys.map((key) => seenBy(system, key, 'auditor'))))).toEqual(paid);
  expect(accounts.reduce((sum, account) => sum + (account?.balance ?? 0), 0)).toBe(0);
  expect(await system.deadLetters.list()).toEqual([]);
  await system.stop();
  return paid.length;
}

async function restore(file: string, target: 'folder' | 'JetStream', partitions = 4): Promise<System<any>> {
  const contents = repartition(await readBackup(file), partitions);
  if (target === 'folder') {
    const dataDir = scratchFolder();
    await importToEmbedded(contents, dataDir);
    return startSystem({ agents, dataDir });
  }
  await rig.reset();
  await closing(openStreams({ nats: rig.server.url }), ({ cluster }) => importToJetStream(contents, cluster));
  return rig.node({ agents, partitions });
}

describe('an export of a running cluster', () => {
  it('loses and doubles no message, while logs are compacted, one node is killed and another starts', {
    tags: 'slow',
    timeout: 240_000,
  }, async () => {
    const [file, node] = [newFile(), await startNode()];
    const flags = ['--nats', rig.server.url, '--workers', '1', '--lease-ms', '2000', '--data-dir', scratchFolder()];
    const victim = startCli(['run', agents, ...flags]);
    await victim.until(/"msg":"ready"/);
    await untilShared([[node, 2]]);
    const load = startLoad(node);
    const untilMore = async (count: number, from = load.accepted) =>
      eventually(() => expect(load.accepted).toBeGreaterThan(from + count));
    await eventually(async () => expect(await firstOf('INPUT')).toBeGreaterThan(50));

    // The export sees each log at another time, as it would over a slow network.
    const cluster = await streams();
    const span = cluster.streams.span.bind(cluster.streams);
    vi.spyOn(cluster.streams, 'span').mockImplementation(async (stream) => {
      if (/LOG_[13]$/.test(stream) && attempts === 0) await untilMore(40);
      return span(stream);
    });
    const watcher = await (await streams()).find();
    const floors = () => Promise.all(PARTITIONS.map(async (one) => (await storedEnd(watcher, one))!.state.floor));
    const untilCompacted = async () => {
      const before = await floors();
      await eventually(async () => expect((await floors()).every((floor, at) => floor > before[at]!)).toBe(true));
    };
    const accepted = load.accepted;
    let [attempts, heldInput] = [0, 0];
    await exportCluster(cluster, false, async (contents) => {
      expect(++attempts).toBe(1);
      victim.child.kill('SIGKILL');
      await startNode();
      await untilCompacted();
      await load.stop();
      heldInput = await firstOf('INPUT');
      return writeBackup(file, contents);
    });

    // The purges that were put off are done.
    await eventually(async () => {
      expect(await Promise.all(PARTITIONS.map((one) => firstOf(`LOG_${one}`)))).toEqual(await floors());
      expect(await firstOf('INPUT')).toBeGreaterThan(heldInput);
    });
    expect(await countTransfers(node)).toBe(load.accepted);

    const count = await countTransfers(await restore(file, 'folder'));
    expect(count).toBeGreaterThanOrEqual(accepted);
    expect(count).toBeLessThan(load.accepted);
    expect(await countTransfers(await restore(file, 'folder', 3))).toBe(count);
    expect(await countTransfers(await restore(file, 'JetStream'))).toBe(count);
    expect(await countTransfers(await restore(file, 'JetStream', 8))).toBe(count);
  });

  it('takes from beyond its cut the outputs that were committed within it, and nothing else', async () => {
    const cluster = await streams();
    const meta = { partition: 0, table: 'p', key: 'meta', value: '{"outputs":5,"stamp":0,"received":[]}' };
    await importToJetStream({ heading: { partitions: 1, releases: [] }, pieces: ReadableStream.from([meta]) }, cluster);
    const post = (...entries: [text: string, from?: { origin: number; number: number }][]) => {
      const letters = entries.map(([text, from]) =>
        encodeBundleEntry({ kind: 'letter', key: 'a', counted: true, hops: 0, text, ...from }),
      );
      return rig.client.jetstream().publish(cluster.names.mail(0), Buffer.from(letters.join('')));
    };
    await post(['early']);
    const span = cluster.streams.span.bind(cluster.streams);
    const spy = vi.spyOn(cluster.streams, 'span').mockImplementation(async (stream) => {
      const range = await span(stream);
      if (!stream.endsWith('INPUT')) return range;
      spy.mockRestore();
      await post(['late'], ['within', { origin: 0, number: 5 }], ['beyond', { origin: 0, number: 6 }]);
      return range;
    });
    const pieces = await exportCluster(cluster, false, (contents) => Readable.from(contents.pieces).toArray());
    expect(pieces.slice(1)).toMatchObject([{ unread: { text: 'early' } }, { unread: { text: 'within' } }]);
  });

  it('outlasts a restart of the server', { tags: 'slow' }, async () => {
    const [file, cluster] = [newFile(), await streams()];
    await startNode();
    for (const id of upTo(20)) await transfer(id);
    let attempts = 0;
    await exportCluster(cluster, false, async (contents) => {
      if (++attempts > 1) return writeBackup(file, contents);
      const lost = new Promise<void>((resolve) => cluster.streams.link.onInterruption.add(resolve));
      const restarted = rig.server.restart();
      await lost;
      return writeBackup(file, contents).finally(() => restarted);
    });
    expect(await countTransfers(await restore(file, 'folder'))).toBe(20);
  });

  it.each(['INPUT', 'LOG_0'])(
    'starts over if a node that does not hear it purges %s',
    { tags: 'slow' },
    async (stream) => {
      const [file, first] = [newFile(), await startNode()];
      for (const id of upTo(20)) await transfer(id);
      await first.idle();
      await first.stop();
      await transfer(21);
      const cluster = await streams();
      vi.spyOn(cluster.streams.link, 'publish').mockImplementation(() => {});
      let attempts = 0;
      // Input that the nodes have trimmed is not lost, so it must not be skipped.
      await exportCluster(cluster, true, async (contents) => {
        if (++attempts > 1) return writeBackup(file, contents);
        const { last } = await cluster.streams.span(`callboard_${stream}`);
        const node = await startNode();
        for (let id = 22; stream !== 'INPUT' && (await firstOf(stream)) <= last; id++)
          await transfer(id).then(() => node.idle());
        await eventually(async () => expect(await firstOf(stream)).toBeGreaterThan(last));
        await node.stop();
        return writeBackup(file, contents).finally(() => expect(existsSync(file)).toBe(false));
      });
      expect(attempts).toBe(2);
      expect(await countTransfers(await restore(file, 'folder'))).toBeGreaterThanOrEqual(21);
    },
  );
});
