import { join } from 'node:path';
import { type System, type SystemOptions, signEvent } from 'callboard';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { partitionOf } from '../../src/agent/keys.js';
import { writeBackup } from '../../src/backup/backup-file.js';
import type { Piece } from '../../src/backup/contents.js';
import { embeddedContents } from '../../src/backup/from-embedded.js';
import { repartition } from '../../src/backup/repartition.js';
import { importToEmbedded } from '../../src/backup/to-embedded.js';
import { importToJetStream } from '../../src/backup/to-jetstream.js';
import { closing } from '../../src/cli/reach.js';
import { openStreams } from '../../src/cli/reach-cluster.js';
import { openToRead } from '../../src/cli/stored-system.js';
import { sortable } from '../../src/store/lines.js';
import { cli, startCli } from '../cli/child.js';
import { authority, signerOf, svid, writeSvid } from '../identity/pki.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture, partitionsOf, seenBy, useServer } from './support.js';

const rig = useServer();
beforeEach(() => rig.reset());

const keys = upTo(12).map((n) => `key-${n}`);
const newFile = () => join(scratchFolder(), 'backup');
const each = <Result>(work: (key: string) => Promise<Result>) => Promise.all(keys.map(work));

type Target = Pick<SystemOptions, 'dataDir' | 'nats'>;
const TARGETS = {
  'a folder': (): Target => ({ dataDir: scratchFolder() }),
  JetStream: (): Target => ({ nats: rig.server.url }),
};

async function run(target: Target, ...args: string[]): Promise<void> {
  const where = target.nats ? ['--nats', target.nats as string] : ['--data-dir', target.dataDir!];
  expect(await cli([...args, ...where])).toMatchObject({ code: 0, stderr: '' });
}

const start = (target: Target, options: Partial<SystemOptions> & Pick<SystemOptions, 'agents'>) =>
  target.nats ? rig.node({ ...options, partitions: undefined as never }) : startSystem({ ...options, ...target });

describe('a system that is imported with another number of partitions', () => {
  const root = authority();
  const reader = signerOf(svid(root, 'spiffe://example.org/readers/lobby'));
  const opened: string[] = [];
  const site = {
    agents: fixture('moving.js'),
    workers: 2,
    identity: { ...writeSvid(scratchFolder(), svid(root, 'spiffe://example.org/node'), root), natsTls: false },
    policy: () => ({ effect: 'require_approval' }) as const,
    services: { unlock: (door: string) => void opened.push(door) },
  };
  const once = { type: 'add', id: 'once', source: '/test', data: 'once' };
  const read = { type: 'read', id: 'read', source: '/test' };
  const sign = (key: string, expiresInMs: number) =>
    signEvent(
      { type: 'note', id: 'signed', source: '/test' },
      { identity: reader, subject: `vault.${key}`, expiresInMs },
    );
  const stateOf = async (system: System<any>) => ({
    doors: await each((key) => system.inspect('door', key, { details: true })),
    alarms: await each((key) => system.inspect('alarm', key, { details: true })),
    approvals: await system.approvals.list(),
    audit: await system.audit.list(),
    deadLetters: await system.deadLetters.list(),
  });
  const file = newFile();
  let before: Awaited<ReturnType<typeof stateOf>>;

  beforeAll(async () => {
    const dataDir = scratchFolder();
    const system = await startSystem({ ...site, dataDir, partitions: 4 });
    await each(async (key) => {
      await system.send('list', key, once);
      await system.ask('list', key, read);
      await system.send('list', key, { type: 'add', data: 'later' });
      await system.send('list', key, { type: 'checked', data: 'no number' });
      await system.send('alarm', key, { type: 'set', data: 1e9 });
      await system.send('door', key, { type: 'unlock' });
      await system.send('door', key, { type: 'lock' });
      await system.publish(`vault.${key}`, sign(key, 290_000));
      // A finished actor takes no event, so this leaves a dead letter that only its own partition can replay.
      await system.send('alarm', `done-${key}`, { type: 'set', data: 0 });
      await eventually(async () => expect((await system.inspect('alarm', `done-${key}`))?.value).toBe('ringing'));
      await system.send('alarm', `done-${key}`, { type: 'finish' });
      await system.send('alarm', `done-${key}`, { type: 'set', data: 1e9 });
    });
    await system.idle();
    before = await stateOf(system);
    await each((key) => system.send('alarm', `soon-${key}`, { type: 'set', data: 2000 }));
    await system.stop();
    await closing(openToRead(dataDir), (database) => writeBackup(file, embeddedContents(database, dataDir)));
  });

  async function expectWhole(system: System<any>, partitions: number): Promise<void> {
    expect(await partitionsOf(system)).toHaveLength(partitions);
    expect([before.approvals.length, before.deadLetters.length]).toEqual([keys.length, 2 * keys.length]);
    expect(await stateOf(system)).toEqual(before);
    await each(async (key) => {
      await system.send('list', key, once);
      expect(await system.ask('list', key, read)).toEqual(['once']);
      expect(await seenBy(system, key)).toEqual(['once', 'later']);
      // Signed anew, it is known only by a mark that was made with its old partition's salt.
      await system.publish(`vault.${key}`, sign(key, 280_000));
      expect(await seenBy(system, key, 'vault')).toHaveLength(1);
    });

    // Unlike `inspect`, listing does not make an actor catch up with its timers.
    await eventually(async () => {
      const alarms = await system.actors({ agent: 'alarm' });
      expect(alarms.filter(({ value }) => value === 'ringing')).toHaveLength(keys.length);
    });

    for (const { id } of before.approvals) await system.approvals.decide(id, { approve: true, by: 'guard' });
    await system.idle();
    expect(opened.splice(0).sort()).toEqual(keys.toSorted());
    for (const { id, key } of before.approvals) {
      expect(await system.inspect('door', key)).toMatchObject({ value: 'locked', context: { seen: ['opened'] } });
      const trail = (await system.audit.list({ callId: id })).map(({ outcome }) => outcome);
      expect(trail).toEqual(['require_approval', 'approved', 'allow', 'started', 'succeeded']);
      await expect(system.approvals.decide(id, { approve: true, by: 'guard' })).rejects.toThrow('waits for approval');
    }

    for (const { id, code } of before.deadLetters)
      await (code === 'ACTOR_FINISHED' ? system.deadLetters.replay(id) : system.deadLetters.discard(id));
    await system.idle();
    const again = await system.deadLetters.list({ after: before.deadLetters.at(-1)!.id });
    expect(again.map(({ code }) => code)).toEqual(keys.map(() => 'ACTOR_FINISHED'));
    expect(await system.deadLetters.list()).toEqual(again);
  }

  it.each([
    ['a folder', 8],
    ['a folder', 3],
    ['JetStream', 7],
    ['JetStream', 2],
  ] as const)(
    'keeps all that it had, under the same ids, in %s with %i',
    { tags: 'slow' },
    async (kind, partitions) => {
      const target = TARGETS[kind]();
      await run(target, 'import', file, '--partitions', `${partitions}`);
      await expectWhole(await start(target, site), partitions);
    },
  );

  it('does so through a second change', { tags: 'slow' }, async () => {
    const [first, second, between] = [TARGETS['a folder'](), TARGETS['a folder'](), newFile()];
    await run(first, 'import', file, '--partitions', '6');
    await (await start(first, site)).stop();
    await run(first, 'export', between);
    await run(second, 'import', between, '--partitions', '5');
    await expectWhole(await start(second, site), 5);
  });

  it.each(['0', '129', 'many'])('is refused with %s', async (count) => {
    const { code, stderr } = await cli(['import', file, '--data-dir', scratchFolder(), '--partitions', count]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('It must be')]);
  });
});

describe.each(Object.entries(TARGETS))('messages between actors, with new partitions in %s,', (_, newTarget) => {
  const agents = fixture('agents.js');

  it('arrive once and in order after a node was killed in mid-flow', { tags: 'slow' }, async () => {
    const file = newFile();
    const node = startCli(['run', agents, '--nats', rig.server.url, '--partitions', '4', '--lease-ms', '1000']);
    await node.until(/"msg":"ready"/);
    for (const n of upTo(100)) {
      if (n === 80) node.child.kill('SIGKILL');
      await each((key) => {
        const data = { to: keys.at(keys.indexOf(key) - 1), event: { type: 'add', data: n } };
        return rig.produce('lists.x', { type: 'pass', subject: key, data });
      });
    }
    await node.ended;
    await run(TARGETS.JetStream(), 'export', file);
    await rig.reset();
    const target = newTarget();
    await run(target, 'import', file, '--partitions', '7');
    const system = await start(target, { agents });
    await system.idle();
    for (const key of keys) expect(await seenBy(system, key)).toEqual(upTo(100));
  });

  it("arrive ahead of their sender's next one, but for those that their receivers had", { tags: 'slow' }, async () => {
    const [receiver, sender] = ['a', keys.find((key) => partitionOf(key, 3) !== 0)!];
    // More than a partition relays at once, so that the sender's next message would overtake the last of these.
    const [count, had, padding] = [60, 5, 'x'.repeat(200_000)];
    const record = (partition: number, table: string, key: string, value: unknown): Piece => {
      return { partition, table, key, value: JSON.stringify(value) };
    };
    const letter = (key: string, id: number, fields: object) => {
      const event = { specversion: '1.0', id: `${id}`, source: '/test', ...fields };
      return {
        kind: 'letter',
        key,
        text: JSON.stringify({ agent: 'list', key, event }),
        counted: true,
        hops: 1,
      } as const;
    };
    async function* pieces(): AsyncIterable<Piece> {
      yield record(partitionOf(receiver, 2), 'p', 'meta', { outputs: 0, stamp: 0, received: [had, had] });
      const origin = partitionOf(sender, 2);
      for (const n of [...upTo(count).reverse(), 20])
        yield record(origin, 'o', sortable(n), [letter(receiver, n, { type: 'add', data: n, padding })]);
      const data = { to: receiver, event: { type: 'add', data: count + 1 } };
      yield { unread: { ...letter(sender, 0, { type: 'pass', data }), offset: 1 } };
    }
    const contents = repartition({ heading: { partitions: 2, releases: [] }, pieces: pieces() }, 3);
    const target = newTarget();
    if (target.dataDir) {
      await importToEmbedded(contents, target.dataDir);
    } else {
      const { cluster, close } = await openStreams({ nats: rig.server.url });
      await importToJetStream(contents, cluster);
      await close();
    }
    const system = await start(target, { agents });
    await system.idle();
    expect(await seenBy(system, receiver)).toEqual(upTo(count + 1).slice(had));
  });
});
