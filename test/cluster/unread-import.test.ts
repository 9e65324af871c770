// @module-tag slow
import { join } from 'node:path';
import type { System } from 'callboard';
import { describe, expect, it } from 'vitest';
import { partitionOf } from '../../src/agent/keys.js';
import { writeBackup } from '../../src/backup/backup-file.js';
import type { Piece } from '../../src/backup/contents.js';
import { exportCluster } from '../../src/backup/from-jetstream.js';
import { closing } from '../../src/cli/reach.js';
import { openStreams } from '../../src/cli/reach-cluster.js';
import { sortable } from '../../src/store/lines.js';
import { TABLES } from '../../src/store/records.js';
import { cli, startCli } from '../cli/child.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture, partitionsOf, seenBy, useServer } from './support.js';

const rig = useServer();
const agents = fixture('orders.js');
const newFile = () => join(scratchFolder(), 'backup');
const AGE_MS = 2 * 3_600_000;

async function run(...args: string[]): Promise<void> {
  expect(await cli(args)).toMatchObject({ code: 0, stderr: '' });
}

/** The piece as it would be had all happened two hours ago, but for the events that say that they are late. */
function aged(piece: Piece): Piece {
  if ('unread' in piece) {
    const { unread } = piece;
    const late = unread.kind === 'message' && unread.subject === 'orders.late';
    return late ? piece : { unread: { ...unread, arrivedAt: unread.arrivedAt! - AGE_MS } };
  }
  const value = piece.value.replace(/\b\d{13}\b/g, (time) => `${Number(time) - AGE_MS}`);
  if (piece.table !== TABLES.deadlines) return { ...piece, value };
  const time = sortable(Number.parseInt(value, 10));
  return { ...piece, key: time + piece.key.slice(time.length), value };
}

describe('input that a dead node had not read', () => {
  const file = newFile();
  let keys: Record<'paid' | 'told' | 'answered' | 'late' | 'unpaid' | 'behind' | 'ahead', string>;

  // A test, because the node that it kills is started for one.
  it('is exported from the running cluster', async () => {
    const node = await rig.node({ agents, jetstream: { leaseMs: 2000 } });
    const flags = ['--nats', rig.server.url, '--workers', '1', '--lease-ms', '600000', '--data-dir', scratchFolder()];
    const victim = startCli(['run', agents, ...flags]);
    await victim.until(/"msg":"ready"/);
    // With its long lease the victim seldom speaks. Listing greets it, so the node does not take its partitions back.
    await eventually(async () => {
      expect((await node.releases.list()).releases).toMatchObject([{ nodes: 2, partitions: 4 }]);
      expect(await partitionsOf(node)).toHaveLength(2);
    });
    const live = await partitionsOf(node);
    const keysOf = (alive: boolean) =>
      upTo(99).flatMap((n) => (live.includes(partitionOf(`${n}`, 4)) === alive ? `${n}` : []));
    const [paid, told, answered, late, unpaid, behind] = keysOf(false) as [
      string,
      string,
      string,
      string,
      string,
      string,
    ];
    const [ahead] = keysOf(true) as [string];
    keys = { paid, told, answered, late, unpaid, behind, ahead };
    for (const key of [paid, told, answered, late, unpaid]) await node.send('order', key, { type: 'place' });
    await node.send('order', answered, { type: 'check', data: ahead });
    await node.idle();
    victim.child.kill('SIGKILL');
    await victim.ended;

    for (const to of [ahead, behind]) await rig.produce('audit.x', { type: 'audit.paid', data: { id: 1, to } });
    // What this makes the clerk tell the order arrives after the import, and must not overtake the order's payment.
    await node.send('clerk', behind, { type: 'confirm', data: paid });
    // These fill the first block of an import into a folder.
    for (const _ of upTo(2)) await rig.produce('orders.x', { type: 'pad', subject: paid, data: 'x'.repeat(200_000) });
    await rig.produce('orders.x', { type: 'crash', subject: paid });
    await rig.produce('orders.x', { type: 'pay', subject: paid });
    await node.send('clerk', ahead, { type: 'confirm', data: told });
    await closing(openStreams({ nats: rig.server.url }), async ({ cluster }) => {
      const exported = () =>
        exportCluster(cluster, false, async ({ heading, pieces }) => {
          const all: Piece[] = [];
          // Without its marks, as a partition that has been ahead for longer than the duplicate window.
          for await (const piece of pieces)
            if (!('table' in piece && piece.table === TABLES.marks)) all.push(aged(piece));
          return { heading, all };
        });
      const isOutput = (piece: Piece) => 'unread' in piece && piece.unread.origin !== undefined;
      await eventually(async () => expect((await exported()).all.filter(isOutput)).toHaveLength(2));
      for (const subject of [told, answered, late]) await rig.produce('orders.late', { type: 'hello', subject });
      await rig.produce('orders.late', { type: 'pay', subject: late });
      const { heading, all } = await exported();
      await writeBackup(file, { heading, pieces: ReadableStream.from(all) });
    });
    await rig.reset();
  });

  async function expectInTime(system: System<any>): Promise<void> {
    await system.idle();
    const { paid, told, answered, late, unpaid, ahead, behind } = keys;
    const states = [paid, told, answered, late, unpaid].map(async (key) => (await system.inspect('order', key))?.value);
    expect(await Promise.all(states)).toEqual(['paid', 'paid', 'paid', 'expired', 'expired']);
    for (const key of [ahead, behind]) expect(await seenBy(system, key, 'auditor')).toEqual([1]);
    await system.stop();
  }

  it.each(['4', '8'])('comes once, and ahead of later timers, in a folder with %s partitions', async (count) => {
    const dataDir = scratchFolder();
    await run('import', file, '--data-dir', dataDir, '--partitions', count);
    await expectInTime(await startSystem({ agents, dataDir }));
  });

  it.each(['4', '8'])(
    'does so on JetStream with %s partitions, also if exported again before a start',
    async (count) => {
      const [again, dataDir] = [newFile(), scratchFolder()];
      await rig.reset();
      await run('import', file, '--nats', rig.server.url, '--partitions', count);
      await run('export', again, '--nats', rig.server.url);
      await expectInTime(await rig.node({ agents, partitions: Number(count) }));
      await run('import', again, '--data-dir', dataDir);
      await expectInTime(await startSystem({ agents, dataDir }));
    },
  );

  it('does so after a crash in the first start, and in a backup of what the crash left', async () => {
    const [dataDir, copy, again] = [scratchFolder(), scratchFolder(), newFile()];
    await run('import', file, '--data-dir', dataDir);
    const crashed = await cli(['run', agents, '--data-dir', dataDir, '--workers', '1'], { env: { ORDERS_CRASH: '1' } });
    expect(crashed.code).toBe(null);
    await run('export', again, '--data-dir', dataDir);
    await run('import', again, '--data-dir', copy);
    for (const folder of [dataDir, copy]) await expectInTime(await startSystem({ agents, dataDir: folder }));
    expect((await cli(['export', newFile(), '--data-dir', dataDir, '--json'])).json()).toMatchObject({ unread: 0 });
  });
});
