import { connectSystem } from 'callboard';
import { afterEach, describe, expect, it } from 'vitest';
import { followingTests } from '../find/following.js';
import { ALLOW, allKeys, next, SHOP } from '../find/support.js';
import { upTo } from '../support/systems.js';
import { untilShared, useServer } from './support.js';

const rig = useServer();
const clients: any[] = [];
afterEach(async () => {
  await Promise.all(clients.splice(0).map((client) => client.stop()));
  await rig.reset();
});

const node = () => rig.node({ agents: SHOP, policy: ALLOW });

async function connect() {
  clients.push(await connectSystem<any>({ nats: rig.server.url, logger: false }));
  return clients.at(-1)!;
}

describe('a client', () => followingTests(() => node().then(connect)));

it('stops only when an event that waits for a follower is sent', async () => {
  const system = await node();
  const client = await connect();
  void client.turns('order', 'o');
  await Promise.all([client.send('order', 'o', { type: 'note' }), client.stop()]);
  expect(await system.inspect('order', 'o')).toMatchObject({ context: { notes: 1 } });
});

it('finds and follows actors while their partitions move', { tags: 'slow' }, async () => {
  const first = await node();
  const client = await connect();
  const keys = upTo(16).map((number) => `o${number}`);
  const toAll = (type: string) => Promise.all(keys.map((key) => client.apply('order', key, { type })));
  await toAll('note');
  const watchers = keys.map((key) => client.watch('order', key));
  await Promise.all(watchers.map(next));
  const changes = Promise.all(watchers.map(next));
  const waits = Promise.all(keys.map((key) => client.waitFor('order', key, 'open.reminded')));
  const second = await node();
  await untilShared([
    [first, 2],
    [second, 2],
  ]);
  await first.stop();
  await toAll('remind');
  for (const view of [...(await changes), ...(await waits)]) expect(view.value).toEqual({ open: 'reminded' });
  expect(await allKeys(client, { agent: 'order', state: 'open.reminded' })).toEqual(keys.toSorted());
  expect((await second.count()).states).toEqual({ open: 16, 'open.reminded': 16 });
  expect(await client.history('order', 'o1')).toHaveLength(2);
});
