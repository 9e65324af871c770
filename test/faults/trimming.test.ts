// @module-tag slow
import { expect, it, onTestFinished } from 'vitest';
import { silentLogger } from '../../src/base/log.js';
import { NatsLink } from '../../src/nats/link.js';
import { NatsStreams } from '../../src/nats/nats-streams.js';
import { scratchFolder, upTo } from '../support/systems.js';
import { persist, Servers } from './servers.js';

it('keeps what was not trimmed from a stream when its replicas restart', { timeout: 300_000 }, async () => {
  const servers = await Servers.start(scratchFolder());
  onTestFinished(() => servers.stop());
  const streams = new NatsStreams(new NatsLink(servers.connection, silentLogger), servers.manager);
  await persist('a stream', () => servers.manager.streams.add({ name: 'S', subjects: ['s.>'], num_replicas: 3 }));
  await servers.untilReplicated(['S']);
  for (const n of upTo(10)) await streams.append({ stream: 'S', subject: `s.${n % 5}.${n}`, payload: `${n}` });
  await streams.purge('S', 4);
  await streams.append({ stream: 'S', subject: 's.1.11', payload: '11' });
  await servers.untilReplicated(['S']);
  for (const { pid } of servers.all) process.kill(pid, 'SIGKILL');
  await Promise.all(servers.all.map((server) => server.restart()));
  await servers.untilReplicated(['S']);
  const kept = await persist('reading', () => Promise.all(upTo(11).map((n) => streams.get('S', n))));
  expect(upTo(11).filter((n) => kept[n - 1])).toEqual([4, 5, 6, 7, 8, 9, 10, 11]);
});
