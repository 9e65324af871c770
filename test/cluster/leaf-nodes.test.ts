import { connectSystem } from 'callboard';
import { describe, expect, it } from 'vitest';
import { eventually } from '../support/systems.js';
import { makeFormat1 } from './format-1.js';
import { freePort, type Site, startCluster, startSite } from './sites.js';
import { seenBy } from './support.js';

const hubOn = (port: number): string => `leafnodes { listen: "127.0.0.1:${port}" }`;
const leafOf = (port: number): string => `leafnodes { reconnect: 1, remotes: [{ url: "nats://127.0.0.1:${port}" }] }`;
const startLeaf = (name: string, port: number) =>
  startSite(`server_name: ${name}\njetstream { domain: ${name} }\n${leafOf(port)}`);

/** Resolves when all that `from` has published so far has crossed to `to`. */
async function crossed(from: Site, to: Site): Promise<void> {
  const subject = `echo.${crypto.randomUUID()}`;
  to.client.subscribe(subject, { callback: (_, message) => void message.respond() });
  await eventually(() => from.client.request(subject));
}

async function link(port: number, a: Site, b: Site): Promise<Site> {
  const hub = await startSite(hubOn(port), { jetstream: false });
  await Promise.all([crossed(a, b), crossed(b, a), crossed(hub, a)]);
  return hub;
}

describe('two sites of one account, whose systems have one name', () => {
  it.each(['linked first', 'linked later', 'upgraded from format 1'])(
    'are separate when %s',
    { tags: 'slow' },
    async (when) => {
      const port = await freePort();
      const [a, b] = await Promise.all([startLeaf('a', port), startLeaf('b', port)]);
      if (when === 'upgraded from format 1') await Promise.all([a, b].map((site) => makeFormat1(site, async () => {})));
      const early = when === 'linked later' ? undefined : await link(port, a, b);
      const [one, other] = await Promise.all([a.node({ jetstream: { domain: 'a' } }), b.node()]);
      const hub = early ?? (await link(port, a, b));

      await one.send('list', 'k', { type: 'add', data: 'to a' });
      await other.send('list', 'k', { type: 'add', data: 'to b' });
      const client = await connectSystem({ nats: hub.server.url, jetstream: { domain: 'b' }, logger: false });
      await client.send('list', 'k', { type: 'add', data: 'from the hub to b' }).finally(() => client.stop());
      // Both subscribe to this subject, so each gets the event once: one from its bundle, and one from the link.
      await one.publish('lists.k', { type: 'add', subject: 'k', data: 'to all' });
      await crossed(a, b);

      await eventually(async () => expect(await seenBy(other, 'k')).toEqual(['to b', 'from the hub to b', 'to all']));
      expect(await seenBy(one, 'k')).toEqual(['to a', 'to all']);
      for (const node of [one, other]) expect(await node.nodes()).toHaveLength(1);
      const own = async (site: Site) =>
        (await site.api.list().next()).flatMap(({ config }) => config.subjects.filter((one) => one.includes('.sys.')));
      const ofB = await own(b);
      expect((await own(a)).filter((subject) => ofB.includes(subject))).toEqual([]);
    },
  );
});

describe('the default number of replicas', () => {
  const replicasOn = async (site: Site) =>
    new Set((await site.api.list().next()).map(({ config }) => config.num_replicas));

  it('is one on a single leaf server, which says that it is in a cluster', async () => {
    const leaf = await startLeaf('a', await freePort());
    await expect(leaf.establish(2, { replicas: 3 })).rejects.toThrow('Leave `replicas` (--replicas) out');
    await leaf.establish(2);
    expect(await replicasOn(leaf)).toEqual(new Set([1]));
  });

  it("is three from a leaf that uses a hub's cluster, where nodes that start at once agree", {
    tags: 'slow',
  }, async () => {
    const port = await freePort();
    const [hub] = await startCluster(3, (index) => `jetstream { domain: hub }\n${index === 0 ? hubOn(port) : ''}`);
    const leaf = await startSite(leafOf(port), { jetstream: false });
    await eventually(() => leaf.client.request('$JS.hub.API.INFO'));
    const all = await Promise.all([1, 2, 3].map(() => leaf.establish(2, { domain: 'hub' })));
    expect(new Set(all.map(({ identity }) => identity)).size).toBe(1);
    expect(await replicasOn(hub!)).toEqual(new Set([3]));
    expect((await hub!.config('INPUT')).max_bytes).toBeGreaterThan(2 ** 20);
  });

  it('is two on a cluster of two', { tags: 'slow' }, async () => {
    const [site] = await startCluster(2);
    await site!.establish(2);
    expect(await replicasOn(site!)).toEqual(new Set([2]));
  });
});
