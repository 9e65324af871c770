import { fileURLToPath } from 'node:url';
import { connectSystem, type System } from 'callboard';
import { afterEach, expect, it } from 'vitest';
import { partitionOf } from '../../src/agent/keys.js';
import { encodeBundleEntry } from '../../src/cluster/bundle.js';
import { eventually, upTo } from '../support/systems.js';
import { fixture, seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
const clients: System<any>[] = [];
afterEach(async () => {
  await Promise.all(clients.splice(0).map((client) => client.stop()));
  await rig.reset();
});

const INPUT = 'callboard_INPUT';
const slow = fileURLToPath(new URL('../system/fixtures/slow.js', import.meta.url));

async function connect(): Promise<System<any>> {
  clients.push(await connectSystem<any>({ nats: rig.server.url, logger: false }));
  return clients.at(-1)!;
}

const lastSequence = async (): Promise<number> => (await (await rig.streams()).info(INPUT)).state.last_seq;

it('writes no read to the input stream', { tags: 'slow' }, async () => {
  const node = await rig.node();
  const client = await connect();
  await client.send('list', 'a', { type: 'add', data: 1 });
  const before = await lastSequence();
  for (const system of [node, client]) {
    expect(await seenBy(system, 'a')).toEqual([1]);
    expect(await system.actors()).toHaveLength(1);
    expect([await system.deadLetters.list(), await system.approvals.list(), await system.audit.list()]).toEqual([
      [],
      [],
      [],
    ]);
  }
  expect(await lastSequence()).toBe(before);
});

it("shows what anybody had accepted before the read, whichever node has the stream's last message", {
  tags: 'slow',
}, async () => {
  const options = { agents: fixture('lists.js') };
  const nodes = await Promise.all([rig.node(options), rig.node(options)]);
  await untilShared(nodes.map((node) => [node, 2]));
  const [writer, reader] = await Promise.all([connect(), connect()]);
  const keys = upTo(8).map(String);
  for (const round of upTo(20)) {
    await Promise.all(keys.map((key) => writer.send('list', key, { type: 'add', data: round })));
    await rig.produce('lists.x', { type: 'add', subject: 'plain', data: round });
    await writer.send('list', keys[round % 8]!, { type: 'nothing' });
    for (const seen of await Promise.all([...keys, 'plain'].map((key) => seenBy(reader, key))))
      expect(seen).toEqual(upTo(round));
  }
});

it('shows what the reader itself has sent without waiting', async () => {
  await rig.node();
  const client = await connect();
  for (const data of upTo(20)) {
    void client.send('list', 'a', { type: 'add', data });
    expect(await seenBy(client, 'a')).toEqual(upTo(data));
  }
});

it('answers a stale read from the last commit while a backlog waits, and other actors too', {
  tags: 'slow',
}, async () => {
  await rig.node({ agents: slow });
  const client = await connect();
  await client.send('meter', 'hot', { type: 'work', data: { ms: 0 } });
  await client.idle();
  // Minutes of work, and more mail than a shard would keep in memory.
  const data = { ms: 20, padding: 'x'.repeat(5000) };
  await Promise.all(upTo(10_000).map(() => client.send('meter', 'hot', { type: 'work', data })));
  for (const key of upTo(8)) expect(await client.ask('meter', `other${key}`, { type: 'ping' })).toBe('pong');

  const view = await client.inspect('meter', 'hot', { stale: true, details: true });
  expect(view!.mail).toBeGreaterThan(1000);
  expect(view!.context.count + view!.mail!).toBe(10_001);
  expect((await client.actors({ stale: true })).map(({ key }) => key)).toContain('hot');
});

it('does not wait for a last message that was deleted from a bound stream', { tags: 'slow' }, async () => {
  const streams = await rig.streams();
  await streams.add({ name: 'SHARED', subjects: ['lists.>'], max_age: 3600e9 });
  const options = { agents: fixture('lists.js'), jetstream: { inputStream: 'SHARED' } };
  await (await rig.node(options)).stop();
  for (const data of upTo(2)) await rig.produce('lists.x', { type: 'add', subject: 'a', data });
  await streams.deleteMessage('SHARED', (await streams.info('SHARED')).state.last_seq);
  expect(await seenBy(await rig.node(options), 'a')).toEqual([1]);
});

it('does not run a read that release 0.1.0 left in the stream, and tells its sender', { tags: 'slow' }, async () => {
  await (await rig.node()).stop();
  const partition = partitionOf('a', 4);
  const text = JSON.stringify({ op: 'listActors', limit: 1000 });
  const read = encodeBundleEntry({ kind: 'command', partition, from: 'old', id: 1, text });
  await rig.client.jetstream().publish(await rig.internal(`mail.${partition}`), Buffer.from(read));
  await rig.produce('lists.x', { type: 'add', subject: 'a', data: 1 });
  const replies: string[] = [];
  rig.client.subscribe(await rig.internal('reply.old'), { callback: (_, reply) => void replies.push(reply.string()) });
  await rig.client.flush();
  const node = await rig.node();
  expect(await seenBy(node, 'a')).toEqual([1]);
  await eventually(() => expect(replies).toEqual([expect.stringContaining('Run one release')]));
  expect((await node.stats()).shardRestarts).toBe(0);
});

it('confirms each of many changes that come again because their answers were lost', async () => {
  await rig.node({ partitions: 1 });
  const client = await connect();
  await Promise.all(upTo(60).map((n) => client.send('list', 'a', { type: 'checked', data: `bad ${n}` })));
  const letters = await client.deadLetters.list();
  expect(letters).toHaveLength(60);
  const bundle = letters
    .map(({ id }, index) => ({ id: index, text: JSON.stringify({ op: 'discardDeadLetter', id }) }))
    .map((command) => encodeBundleEntry({ kind: 'command', partition: 0, from: 'caller', ...command }))
    .join('');
  const replies: string[] = [];
  rig.client.subscribe(await rig.internal('reply.caller'), {
    callback: (_, reply) => void replies.push(reply.string()),
  });
  for (const times of [1, 2]) {
    await rig.client.jetstream().publish(await rig.internal('mail.0'), Buffer.from(bundle));
    await eventually(() => expect(replies).toHaveLength(60 * times));
  }
  expect(replies.filter((reply) => reply.includes('NOT_FOUND'))).toEqual([]);
  expect(await client.deadLetters.list()).toEqual([]);
});
