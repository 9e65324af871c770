// @module-tag slow
import { expect, it, onTestFinished } from 'vitest';
import { persist, Servers } from '../faults/servers.js';
import { scratchFolder, upTo } from '../support/systems.js';
import { clientOf, nodeAt } from './own-server.js';
import { seenBy } from './support.js';

it('believes the holes of a replicated stream only from its leader, and knows the stream under a new one', {
  timeout: 180_000,
}, async () => {
  const servers = await Servers.start(scratchFolder());
  onTestFinished(() => servers.stop());
  const { url } = servers.all[0]!;
  const client = await clientOf(url);
  const config = { name: 'EVENTS', subjects: ['lists.>'], max_msgs_per_subject: 1, num_replicas: 3 };
  await persist('a stream', () => client.streams.add(config));
  await servers.untilReplicated(['EVENTS']);
  const options = { partitions: 1, jetstream: { inputStream: 'EVENTS' } };
  await (await nodeAt(url, options)).stop();
  await client.add('large', ['x'.repeat(900_000)], 'lists.large');
  await Promise.all(
    upTo(300).flatMap((n) => [client.add('a', [n], `lists.${n}`), client.add('b', [n], 'lists.chatty')]),
  );
  const made = await client.countConsumers('EVENTS');
  const node = await nodeAt(url, options);
  expect(await seenBy(node, 'a')).toEqual(upTo(300));
  expect(made()).toBeLessThan(50);
  const leaderNow = async () => (await client.streams.info('EVENTS')).cluster?.leader;
  const leader = await leaderNow();
  expect((await client.consumers.list('EVENTS').next()).map(({ cluster }) => cluster?.leader)).toContain(leader);

  await node.stop();
  await client.connection.request('$JS.API.STREAM.LEADER.STEPDOWN.EVENTS', '', { timeout: 10_000 });
  await servers.untilReplicated(['EVENTS']);
  await persist('an event', () => client.add('a', [301], 'lists.last'));
  expect(await seenBy(await nodeAt(url, options), 'a')).toEqual(upTo(301));
});
