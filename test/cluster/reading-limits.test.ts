import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { jetstreamManager } from '@nats-io/jetstream';
import { headers } from '@nats-io/transport-node';
import { partitionSubject } from 'callboard';
import { expect, it, onTestFinished } from 'vitest';
import { silentLogger } from '../../src/base/log.js';
import { NatsLink } from '../../src/nats/link.js';
import { NatsStreams } from '../../src/nats/nats-streams.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, upTo } from '../support/systems.js';
import { clientOf, INPUT, nodeAt, ownServer, problemsOf } from './own-server.js';
import { fixture, seenBy, untilShared } from './support.js';

const BOUND = { jetstream: { inputStream: 'EVENTS' } };
/** Fits in a message, but not in base64. */
const LARGE = 'x'.repeat(850_000);

it.for([1, 100])(
  'reads with one consumer from a server with max_request_batch: %i',
  { tags: 'slow' },
  async (batch) => {
    const { server, client } = await ownServer({
      config: `jetstream { limits { max_request_batch: ${batch}, max_ack_pending: 1 } }`,
    });
    const node = await nodeAt(server.url);
    await node.idle();
    const made = await client.countConsumers(INPUT);
    await client.add('a', upTo(500));
    expect(await seenBy(node, 'a')).toEqual(upTo(500));
    expect(made()).toBe(0);
  },
);

it("keeps within a stream's consumer_limits", async ({ skip }) => {
  const { server, client, predates210 } = await ownServer();
  if (predates210) skip();
  const consumer_limits = { inactive_threshold: 200e6, max_ack_pending: 1 };
  await client.streams.add({ name: 'EVENTS', subjects: ['lists.>'], consumer_limits });
  const node = await nodeAt(server.url, BOUND);
  await client.add('a', upTo(50));
  expect(await seenBy(node, 'a')).toEqual(upTo(50));
});

it('runs where the account allows one consumer on each stream', { tags: 'slow' }, async () => {
  const config = 'accounts { A { jetstream { max_consumers: 1 }, users: [{ user: a }] } }\nno_auth_user: a';
  const { server, client } = await ownServer({ config });
  await client.streams.add({ name: 'EVENTS', subjects: ['lists.>'] });
  const first = await nodeAt(server.url, { ...BOUND, partitions: 4 });
  await client.add('a', [LARGE, 1]);
  await first.stop();
  await client.add('a', [2]);
  expect((await seenBy(await nodeAt(server.url, { ...BOUND, partitions: 4 }), 'a')).slice(1)).toEqual([1, 2]);
});

it('fails a start by name if no consumer is to be had', { tags: 'slow' }, async () => {
  const { server, client } = await ownServer();
  await client.streams.add({ name: 'EVENTS', subjects: ['lists.>'], max_consumers: 1 });
  await client.consumers.add('EVENTS', { durable_name: 'other', ack_policy: 'explicit' });
  await expect(nodeAt(server.url, BOUND)).rejects.toThrow(/EVENTS.*max_consumers/);
});

it('fails a start by name if it may not ask for messages', { tags: 'slow' }, async () => {
  const permissions = `{ publish: { deny: ["$JS.API.CONSUMER.MSG.NEXT.${INPUT}.>"] } }`;
  const config = `authorization { users: [{ user: a, password: a, permissions: ${permissions} }] }\nno_auth_user: a`;
  const { server } = await ownServer({ config });
  await expect(nodeAt(server.url)).rejects.toThrow(/Permissions Violation.*CONSUMER\.MSG\.NEXT\.callboard_INPUT/i);
});

it('reports a status that it does not know, backs off, and goes on when it ends', { tags: 'slow' }, async () => {
  const { server, client } = await ownServer();
  const node = await nodeAt(server.url);
  const times: number[] = [];
  const refuser = client.connection.subscribe(`$JS.API.CONSUMER.MSG.NEXT.${INPUT}.*`, {
    callback: (_, request) => void request.respond('', { headers: headers(499, 'Something New') }),
  });
  client.connection.subscribe(`$JS.EVENT.ADVISORY.CONSUMER.CREATED.${INPUT}.*`, {
    callback: () => void times.push(performance.now()),
  });
  const [consumer] = await client.consumers.list(INPUT).next();
  await client.consumers.delete(INPUT, consumer!.name);
  await eventually(async () => expect(await problemsOf(node)).toContain('499 Something New'));
  await eventually(() => expect(times.length).toBeGreaterThanOrEqual(8));
  expect(times[7]! - times[0]!).toBeGreaterThan(1000);
  refuser.unsubscribe();
  await client.add('a', [1]);
  expect(await seenBy(node, 'a')).toEqual([1]);
  await eventually(async () => expect((await node.readiness()).ready).toBe(true));
});

it('turns unready if it may not trim', { tags: 'slow' }, async () => {
  const permissions = `{ publish: { deny: ["$JS.API.STREAM.PURGE.${INPUT}"] } }`;
  const config = `authorization { users: [{ user: a, password: a, permissions: ${permissions} }] }\nno_auth_user: a`;
  const { server, client } = await ownServer({ config });
  const node = await nodeAt(server.url);
  await client.add('a', upTo(3));
  await eventually(async () => expect(await problemsOf(node)).toMatch(/trim the stream callboard_INPUT.*Permissions/i));
});

it('reads a bound stream that is full of holes with one consumer, and one line in the log', async () => {
  const { server, client } = await ownServer();
  await client.streams.add({ name: 'EVENTS', subjects: ['lists.>'], max_msgs_per_subject: 1 });
  const options = { ...BOUND, partitions: 1 };
  await (await nodeAt(server.url, options)).stop();
  await Promise.all(
    upTo(500).flatMap((n) => [client.add('a', [n], `lists.${n}`), client.add('b', [n], 'lists.chatty')]),
  );
  const made = await client.countConsumers('EVENTS');
  const node = await nodeAt(server.url, options);
  expect([await seenBy(node, 'a'), await seenBy(node, 'b')]).toEqual([upTo(500), [500]]);
  expect(made()).toBe(1);
  expect(node.logs.filter(({ level }) => level === 'error')).toHaveLength(1);
});

it('starts on a full input stream, and drains it while actors tell each other more than it holds', {
  tags: 'slow',
}, async () => {
  const { server, client } = await ownServer();
  const options = { agents: fixture('loud.js'), partitions: 1, jetstream: { leaseMs: 2000 } };
  await (await nodeAt(server.url, options)).stop();
  await Promise.all(upTo(60).map(() => client.produce('loud.x', { type: 'shout', subject: 'a' })));
  for (const _ of upTo(7)) await client.produce('loud.x', { type: 'heard', subject: 'a', data: LARGE });
  await client.streams.update(INPUT, { max_bytes: (await client.streams.info(INPUT)).state.bytes });
  await expect(client.produce('loud.x', { type: 'heard' })).rejects.toThrow(/maximum bytes/);
  const node = await nodeAt(server.url, options);
  await eventually(async () => expect((await node.stats()).processed).toBe(2 * 60 + 7));
});

it("trims a full input stream though one node's partitions have nothing in it", { tags: 'slow' }, async () => {
  const { server, client } = await ownServer();
  const [one, other] = await Promise.all([nodeAt(server.url), nodeAt(server.url)]);
  await untilShared([
    [one, 1],
    [other, 1],
  ]);
  await client.streams.update(INPUT, { max_msgs: 1 });
  const subject = partitionSubject('lists.x', 'a', { partitions: 2 });
  for (const n of upTo(2)) await eventually(() => client.add('a', [n], subject));
  expect(await seenBy(one, 'a')).toEqual([1, 2]);
});

async function hubAndLeaf() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), 'close');
  const hub = await ownServer({ config: `jetstream { domain: hub }\nleafnodes { listen: "127.0.0.1:${port}" }` });
  const leaf = await startNatsServer({ config: `leafnodes { remotes: [{ url: "nats://127.0.0.1:${port}" }] }` });
  onTestFinished(() => leaf.stop());
  const { connection } = await clientOf(leaf.url);
  const manager = await eventually(() => jetstreamManager(connection, { domain: 'hub' }));
  return { hub: hub.client, leaf, streams: new NatsStreams(new NatsLink(connection, silentLogger), manager) };
}

it('looks up messages over a leaf link, whatever their size', async () => {
  const { hub, streams } = await hubAndLeaf();
  await hub.streams.add({ name: 'S', subjects: ['s.*'] });
  for (const padding of ['', LARGE]) {
    const { last } = await streams.span('S');
    for (const n of upTo(4)) await streams.append({ stream: 'S', subject: `s.${n % 2}`, payload: n + padding });
    for (const n of [2, 4]) await hub.streams.deleteMessage('S', last + n);
    const found = await Promise.all(upTo(5).map((n) => streams.get('S', last + n)));
    expect(found.map((bytes) => bytes?.length)).toEqual([
      1 + padding.length,
      undefined,
      1 + padding.length,
      undefined,
      undefined,
    ]);
    const { time } = (await hub.streams.getMessage('S', { seq: last + 3 }))!;
    const stamp = { sequence: last + 3, timeMs: time.getTime() };
    expect(await streams.stampFrom('S', last + 2)).toEqual(stamp);
    expect(await streams.lastOn('S', 's.1')).toMatchObject(stamp);
    expect(await streams.lastOn('S', 's.0')).toBeUndefined();
  }
});

it('shares large events between nodes on a leaf server', { tags: 'slow' }, async () => {
  const { hub, leaf } = await hubAndLeaf();
  const start = () => nodeAt(leaf.url, { jetstream: { domain: 'hub', replicas: 1 } });
  const [one, other] = await Promise.all([start(), start()]);
  await untilShared([
    [one, 1],
    [other, 1],
  ]);
  await hub.produce('lists.x', { type: 'none', subject: 'a', data: LARGE });
  await hub.add('a', [1], partitionSubject('lists.x', 'a', { partitions: 2 }));
  expect(await seenBy(one, 'a')).toEqual([1]);
  expect(await one.actors()).toHaveLength(1);
});
