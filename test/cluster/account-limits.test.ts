import { nkeys } from 'nats';
import { describe, expect, it } from 'vitest';
import { eventually, upTo } from '../support/systems.js';
import { account, agentOn, type Site, startCluster, startSite } from './sites.js';
import { seenBy } from './support.js';

const MIB = 2 ** 20;
const reservedOn = async (site: Site): Promise<number> =>
  (await site.api.list().next()).reduce((sum, { config }) => sum + Math.max(config.max_bytes, 0), 0);

describe('a first start', () => {
  it('chooses as many partitions as max_streams leaves room for, with every node that starts at once', async () => {
    const site = await startSite(account('max_streams: 10'));
    await site.api.add({ name: 'OTHER' });
    const all = await Promise.all(upTo(3).map(() => site.establish()));
    expect(all.map(({ partitions }) => partitions)).toEqual([6, 6, 6]);
    expect(new Set(all.map(({ identity }) => identity)).size).toBe(1);
    expect(await site.names()).toHaveLength(10);
    expect(await site.names()).toContain('callboard_TURNS');
  });

  it.each([
    ['max_streams: 10', 8, /max_streams.*Set `partitions` to 7 or fewer/],
    ['max_streams: 3', undefined, /max_streams.*however few/],
    ['max_streams: 1', undefined, /maximum number of streams/],
    ['max_file: 2MB', 16, /max_file.*Set `partitions` to 4 or fewer/],
    ['max_file: 20MB, max_bytes_required: true', 4, /max_file.*Set `partitions` to 2 or fewer/],
    ['max_file: 0', undefined, /no streams on disk/],
  ])('is refused under %s with %s partitions, and leaves no streams; so is an import', async (limit, count, why) => {
    const site = await startSite(account(limit));
    await expect(site.establish(count)).rejects.toThrow(why);
    expect(await site.names()).toEqual([]);
    await expect((await site.open()).prepareImport([], count ?? 1)).rejects.toThrow(why);
    expect(await site.names()).toEqual([]);
  });

  it.each([
    ['the account', account('max_bytes_required: true, max_file: 512MB'), 512 * MIB],
    ['the server', `jetstream { max_file_store: 512MB }\n${account('max_bytes_required: true')}`, 512 * MIB],
    ['one stream', account('max_bytes_required: true, max_file: 512MB, disk_max_stream_bytes: 200MB'), 512 * MIB],
    ['one small stream', account('max_bytes_required: true, max_file: 512MB, disk_max_stream_bytes: 64MB'), 512 * MIB],
  ])('gives every stream a size, within the limit of %s', async (_, config, limit) => {
    const site = await startSite(config);
    await site.api.add({ name: 'OTHER', max_bytes: 30 * MIB });
    const node = await site.node({ partitions: undefined });
    await node.send('list', 'a', { type: 'add', data: 1 });
    expect(await seenBy(node, 'a')).toEqual([1]);
    expect(await reservedOn(site)).toBeLessThan(limit);
    for (const what of ['INPUT', 'LOG_0']) expect((await site.config(what)).max_bytes).toBeGreaterThanOrEqual(4 * MIB);
  });

  it('fits in what other streams have left unreserved', async () => {
    const site = await startSite(account('max_bytes_required: true, max_file: 512MB'));
    await site.api.add({ name: 'OTHER', max_bytes: 450 * MIB });
    await (await site.open()).prepareImport([], 2);
    expect((await site.config('LOG_1')).max_bytes).toBeGreaterThan(4 * MIB);
  });

  it("counts every replica against the account's limits on a cluster", { tags: 'slow' }, async () => {
    const [site] = await startCluster(3, () => account('max_bytes_required: true, max_file: 300MB, max_streams: 7'));
    const all = await Promise.all([site!.establish(), site!.establish()]);
    expect(all[0].partitions).toBeLessThanOrEqual(4);
    expect(await site!.names()).toHaveLength(all[1].partitions + 3);
    expect(await site!.config('INPUT')).toMatchObject({ num_replicas: 3 });
    expect(await reservedOn(site!)).toBeLessThan(100 * MIB);
  });

  it('uses the tier that the account has', async () => {
    const [operator, system, owner, user] = [
      nkeys.createOperator(),
      ...upTo(2).map(nkeys.createAccount),
      nkeys.createUser(),
    ];
    const jwt = (issuer: typeof operator, subject: typeof operator, nats: object): string => {
      const claims = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { version: 2, ...nats } };
      const parts = [{ typ: 'JWT', alg: 'ed25519-nkey' }, claims].map((part) => Buffer.from(JSON.stringify(part)));
      const signed = parts.map((part) => part.toString('base64url')).join('.');
      return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
    };
    const free = { subs: -1, data: -1, payload: -1 };
    const R1 = { disk_storage: 256 * MIB, streams: 7, consumer: -1, max_bytes_required: true };
    const preload = (one: typeof operator, more = {}) =>
      `${one.getPublicKey()}: "${jwt(operator, one, { type: 'account', limits: { ...free, conn: -1, ...more } })}"`;
    const config = `operator: "${jwt(operator, operator, { type: 'operator' })}"
      system_account: ${system.getPublicKey()}
      resolver: MEMORY
      resolver_preload { ${preload(system)}, ${preload(owner, { tiered_limits: { R1 } })} }`;
    const bearer = jwt(owner, user, { type: 'user', bearer_token: true, ...free });
    const site = await startSite(config, { authenticator: () => ({ jwt: bearer }) });
    await expect(site.establish(2, { replicas: 3 })).rejects.toThrow('Set `replicas` (--replicas) to 1');
    expect(await site.establish()).toMatchObject({ partitions: 4 });
    expect(await reservedOn(site)).toBeLessThan(256 * MIB);
  });

  it('succeeds while other nodes fail and remove their streams', { tags: 'slow' }, async () => {
    const site = await startSite(account('max_streams: 8'));
    for (const _ of upTo(5)) {
      const outcomes = await Promise.allSettled([site.establish(9), site.establish(4), site.establish(10)]);
      expect(outcomes).toMatchObject([{ status: 'rejected' }, { status: 'fulfilled' }, { status: 'rejected' }]);
      expect(await site.names()).toHaveLength(7);
      expect(await site.establish()).toMatchObject({ partitions: 4 });
      for (const name of await site.names()) await site.api.delete(name);
    }
  });

  it('leaves no streams when several nodes fail at once', async () => {
    const site = await startSite(account('max_streams: 8'));
    for (const _ of upTo(5)) {
      const outcomes = await Promise.allSettled(upTo(3).map(() => site.establish(9)));
      for (const outcome of outcomes) expect(outcome).toMatchObject({ reason: { code: 'STORE_FAILED' } });
      expect(await site.names()).toEqual([]);
    }
  });

  it('removes the logs that it made in vain, when another node has chosen fewer partitions', async () => {
    const site = await startSite();
    await Promise.allSettled([site.establish(2), site.establish(12)]);
    expect(await site.names()).toHaveLength((await site.establish()).partitions + 3);
  });

  it('leaves the streams that it did not make as they were, with their events', async () => {
    const site = await startSite(account('max_streams: 6'));
    await site.api.add({ name: 'callboard_META', subjects: ['callboard.sys.meta'] });
    await site.api.add({ name: 'callboard_INPUT', subjects: ['lists.>'] });
    await site.produce('lists.a', 'a', 'early');
    await expect(site.establish(4)).rejects.toThrow('`partitions`');
    expect(await site.names()).toEqual(['callboard_INPUT', 'callboard_META']);
    expect(await seenBy(await site.node({ partitions: 3 }), 'a')).toEqual(['early']);
  });

  it('can be repeated by a user who may not remove streams', async () => {
    const site = await startSite(
      account('max_streams: 6', 'permissions { publish { deny: "$JS.API.STREAM.DELETE.>" } }'),
    );
    await expect(site.establish(4)).rejects.toThrow('Set `partitions` to 3');
    expect(await site.establish(3)).toMatchObject({ partitions: 3 });
  });
});

describe('the input stream', () => {
  async function fill(site: Site): Promise<number> {
    let count = 0;
    const taken = (size: number) =>
      site.produce('lists.a', `k${count % 8}`, 'x'.repeat(size)).then(Boolean, () => false);
    for (const size of [20_000, 500, 0]) while (await taken(size)) count++;
    return count;
  }

  it.each([
    ['account', account('max_file: 4MB')],
    ['server', 'jetstream { max_file_store: 4MB }'],
  ])(
    'refuses producers before the %s is full, so that a node can start and drain it',
    { tags: 'slow' },
    async (_, config) => {
      const site = await startSite(config);
      await site.establish(4);
      const count = await fill(site);
      expect(count).toBeGreaterThan(20);
      const node = await site.node();
      const seen = await Promise.all(upTo(8).map((n) => seenBy(node, `k${n - 1}`)));
      expect(seen.flat()).toHaveLength(count);
      await eventually(() => site.produce('lists.a', 'k0', 'x'.repeat(20_000)));
    },
  );

  it('gets a limit that it lacks, but not while that would remove some of its backlog', async () => {
    const site = await startSite(account('max_file: 4MB'));
    await site.establish(2);
    await site.api.update('callboard_INPUT', { max_bytes: -1 });
    for (const _ of upTo(20)) await site.produce('lists.a', 'a', 'x'.repeat(100_000));
    await site.establish();
    expect(await site.api.info('callboard_INPUT')).toMatchObject({
      config: { max_bytes: -1 },
      state: { messages: 20 },
    });
    await site.api.purge('callboard_INPUT');
    await site.establish();
    expect((await site.config('INPUT')).max_bytes).toBeGreaterThan(MIB / 2);
    expect(await reservedOn(site)).toBeLessThan(2 * MIB);
  });

  it('of an import gets its limit with its subjects', async () => {
    const site = await startSite(account('max_file: 4MB'));
    const cluster = await site.open();
    const layout = await cluster.prepareImport(agentOn('lists.>'), 2);
    expect((await site.config('INPUT')).max_bytes).toBe(-1);
    await cluster.capture(agentOn('lists.>'), layout);
    expect((await site.config('INPUT')).max_bytes).toBeGreaterThan(MIB / 2);
  });
});
