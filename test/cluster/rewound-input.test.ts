// @module-tag slow
import { join } from 'node:path';
import { createInbox } from '@nats-io/transport-node';
import { partitionSubject } from 'callboard';
import { expect, it, onTestFinished } from 'vitest';
import { cli } from '../cli/child.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, scratchFolder, upTo } from '../support/systems.js';
import { type Client, clientOf, INPUT, nodeAt, ownServer, problemsOf } from './own-server.js';
import { seenBy, untilShared } from './support.js';

const REWOUND = /was restored to an older copy, or made anew.*skipLostInput/;
const SKIP = { jetstream: { skipLostInput: true } };

/** Takes a snapshot of a stream, as `nats stream backup` does. The result puts it in the stream's place. */
async function snapshot({ connection }: Client, stream: string): Promise<(client: Client) => Promise<void>> {
  const deliver_subject = createInbox();
  const inbox = connection.subscribe(deliver_subject);
  const answer = await connection.request(
    `$JS.API.STREAM.SNAPSHOT.${stream}`,
    JSON.stringify({ deliver_subject, no_consumers: true }),
  );
  const { config, state } = answer.json<{ config: object; state: object }>();
  const chunks: Uint8Array[] = [];
  for await (const chunk of inbox) {
    chunks.push(chunk.data);
    if (chunk.data.length === 0) break;
    chunk.respond();
  }
  return async ({ connection, streams }) => {
    await streams.delete(stream);
    const ready = await connection.request(`$JS.API.STREAM.RESTORE.${stream}`, JSON.stringify({ config, state }));
    for (const chunk of chunks)
      await connection.request(ready.json<{ deliver_subject: string }>().deliver_subject, chunk, { timeout: 10_000 });
  };
}

async function makeAnew({ streams }: Client, stream: string): Promise<void> {
  const { config } = await streams.info(stream);
  await streams.delete(stream);
  await streams.add(config);
}

const untilTrimmed = ({ streams }: Client) =>
  eventually(async () => expect((await streams.info(INPUT)).state.messages).toBe(0));

it.for([
  ['an older copy', 30],
  ['an older copy', 2],
  ['a new stream', 30],
] as const)(
  'refuses to start on %s with %i new events, and reads just those when told to go on',
  async ([kind, count]) => {
    const { server, client } = await ownServer();
    await (await nodeAt(server.url)).stop();
    await client.add('old', upTo(5));
    const restore = await snapshot(client, INPUT);
    const first = await nodeAt(server.url);
    await client.add('old', [6, 7, 8, 9, 10]);
    await untilTrimmed(client);
    await first.stop();
    await (kind === 'a new stream' ? makeAnew(client, INPUT) : restore(client));
    await client.add('new', upTo(count));

    await expect(nodeAt(server.url)).rejects.toMatchObject({
      code: 'STORE_FAILED',
      message: expect.stringMatching(REWOUND),
    });
    const next = await nodeAt(server.url, SKIP);
    expect([await seenBy(next, 'old'), await seenBy(next, 'new')]).toEqual([upTo(10), upTo(count)]);
    expect((await next.stats()).duplicates).toBe(0);
    await next.stop();
    await client.add('new', [count + 1]);
    expect(await seenBy(await nodeAt(server.url), 'new')).toEqual(upTo(count + 1));
  },
);

it('stops every running node, and trims nothing, if the stream was replaced while they were cut off', async () => {
  const storeDir = scratchFolder();
  const { server, client } = await ownServer({ storeDir });
  const nodes = await Promise.all([nodeAt(server.url), nodeAt(server.url)]);
  await untilShared(nodes.map((node) => [node, 1]));
  const restore = await snapshot(client, INPUT);
  // From 2.10 on, the other node is sent none of these.
  const subject = partitionSubject('lists.x', 'a', { partitions: 2 });
  await client.add('a', upTo(10), subject);
  await untilTrimmed(client);
  await server.stop();
  const elsewhere = await ownServer({ storeDir });
  await restore(elsewhere.client);
  await elsewhere.client.add('a', upTo(40).slice(10), subject);
  await elsewhere.server.stop();
  const back = await startNatsServer({ jetstream: true, storeDir, port: server.port });
  onTestFinished(() => back.stop());

  for (const node of nodes) await eventually(async () => expect(await problemsOf(node)).toMatch(REWOUND));
  await Promise.all(nodes.map((node) => node.stop({ timeoutMs: 5000 })));
  expect((await (await clientOf(back.url)).streams.info(INPUT)).state.messages).toBe(30);
  expect((await cli(['export', join(scratchFolder(), 'backup'), '--nats', back.url])).stderr).toMatch(REWOUND);
  const next = await nodeAt(back.url, SKIP);
  await eventually(async () => expect(await seenBy(next, 'a')).toEqual(upTo(40)));
});

it('notices a new bound stream whose limits have removed the message in the place of the last one read', async () => {
  const { server, client } = await ownServer();
  await client.streams.add({ name: 'EVENTS', subjects: ['lists.>'], max_msgs_per_subject: 1 });
  const first = await nodeAt(server.url, { jetstream: { inputStream: 'EVENTS' } });
  for (const n of upTo(3)) await client.add('a', [n], `lists.${n}`);
  await first.stop();
  await makeAnew(client, 'EVENTS');
  await client.add('a', [4], 'lists.kept');
  await client.add('a', upTo(5), 'lists.chatty');
  await expect(nodeAt(server.url)).rejects.toThrow(REWOUND);
});

it('goes on after a restart of the server, a restore of the whole stream, and the removal of what it has read', async () => {
  const { server, client } = await ownServer();
  await client.streams.add({ name: 'EVENTS', subjects: ['lists.>'] });
  const options = { jetstream: { inputStream: 'EVENTS' } };
  let node = await nodeAt(server.url, options);
  const restoreWhole = async () => (await snapshot(client, 'EVENTS'))(client);
  const changes = [
    () => server.restart().then(() => eventually(() => client.streams.info('EVENTS'))),
    restoreWhole,
    async () => {
      await client.streams.deleteMessage('EVENTS', (await client.streams.info('EVENTS')).state.last_seq);
      await restoreWhole();
    },
    () => client.streams.purge('EVENTS'),
  ];
  // A stream of this size is not asked with MSG.GET.
  await client.add('large', ['x'.repeat(900_000)]);
  for (const [index, change] of changes.entries()) {
    await client.add('a', [index + 1]);
    expect(await seenBy(node, 'a')).toEqual(upTo(index + 1));
    await change();
    await node.stop();
    expect(JSON.stringify(node.logs)).not.toMatch(REWOUND);
    node = await nodeAt(server.url, options);
  }
  await client.add('a', [5]);
  expect(await seenBy(node, 'a')).toEqual(upTo(5));
});
