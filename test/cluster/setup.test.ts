import { connectSystem } from 'callboard';
import { afterEach, describe, expect, it } from 'vitest';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, upTo } from '../support/systems.js';
import { fixture, seenBy, useServer } from './support.js';

const rig = useServer();
afterEach(rig.reset);

async function withServer(options: Parameters<typeof startNatsServer>[0], work: (url: string) => Promise<void>) {
  const server = await startNatsServer(options);
  await work(server.url).finally(() => server.stop());
}

describe('starting on JetStream', () => {
  it('refuses a node that would send keys to other actors, and a pattern that no stream can take', {
    tags: 'slow',
  }, async () => {
    await rig.node();
    await expect(rig.node({ partitions: 8 })).rejects.toThrow('has 4 partitions, not 8');
    await expect(rig.node({ agents: fixture('rekeyed.js') })).rejects.toThrow('agent "list": its key scheme');
    await expect(rig.node({ agents: fixture('greedy.js') })).rejects.toThrow('Begin it with a word of its own');
    await expect(connectSystem({ nats: rig.server.url, name: 'other' })).rejects.toThrow('no system named "other"');
  });

  it('refuses to make a lost log anew', { tags: 'slow' }, async () => {
    await (await rig.node()).stop();
    await (await rig.streams()).delete('callboard_LOG_2');
    await expect(rig.node()).rejects.toThrow('callboard_LOG_2 does not exist');
  });

  it('lets two systems read a stream that exists, from where it ends, and leaves its messages', {
    tags: 'slow',
  }, async () => {
    const streams = await rig.streams();
    await streams.add({ name: 'EVENTS', subjects: ['lists.>'] });
    await rig.produce('lists.x', { type: 'add', subject: 'x', data: 'history' });
    await expect(rig.node()).rejects.toThrow("inputStream: 'EVENTS'");
    const jetstream = { inputStream: 'EVENTS' };
    const [live, trial] = [await rig.node({ jetstream }), await rig.node({ jetstream, name: 'trial' })];
    await rig.produce('lists.x', { type: 'add', subject: 'x', data: 'both' });
    await trial.send('list', 'x', { type: 'add', data: 'trial' });
    await live.publish('lists.x', { type: 'add', subject: 'x', data: 'published' });
    await eventually(async () => expect(await seenBy(trial, 'x')).toEqual(['both', 'trial', 'published']));
    expect(await seenBy(live, 'x')).toEqual(['both', 'published']);
    expect((await streams.info('EVENTS')).state.first_seq).toBe(1);
  });

  it('stops, and says so, where retention has overtaken a cursor', { tags: 'slow' }, async () => {
    await (await rig.node()).stop();
    await rig.produce('lists.x', { type: 'add', subject: 'x', data: 'lost' });
    await (await rig.streams()).purge('callboard_INPUT');
    await rig.produce('lists.x', { type: 'add', subject: 'x', data: 'kept' });
    await expect(rig.node()).rejects.toThrow('were removed from the stream callboard_INPUT before they were read');
    expect(await seenBy(await rig.node({ jetstream: { skipLostInput: true } }), 'x')).toEqual(['kept']);
  });

  it('names a server without JetStream', () =>
    withServer({}, async (nats) => {
      await expect(rig.node({ nats })).rejects.toThrow('JetStream is not enabled');
    }));

  it('names a missing permission, and no password', { tags: 'slow' }, () => {
    const user = '{ user: node, password: s3cret, permissions: { publish: { deny: "callboard.sys.*.log.>" } } }';
    return withServer({ jetstream: true, config: `authorization { users: [${user}] }` }, async (url) => {
      const error = await rig.node({ nats: url.replace('//', '//node:s3cret@') }).catch((thrown) => thrown);
      expect(error.message).toMatch(/Permissions Violation for Publish to "callboard.sys.\w+.log.\d"/);
      expect(error.stack).not.toContain('s3cret');
    });
  });

  it('names a full store, and loses nothing that it accepted', async () => {
    const node = await rig.node();
    const streams = await rig.streams();
    const limit = (stream: string, max_bytes: number) => streams.update(stream, { max_bytes });
    await Promise.all(upTo(4).map((n) => limit(`callboard_LOG_${n - 1}`, 20_000)));
    const data = 'x'.repeat(50_000);
    await node.send('list', 'a', { type: 'add', data });
    await eventually(async () => expect((await node.readiness()).problems.join()).toContain('maximum bytes exceeded'));
    await limit('callboard_INPUT', 80_000);
    await expect(node.send('list', 'a', { type: 'add', data })).rejects.toMatchObject({ code: 'STORE_FAILED' });
    await Promise.all(upTo(4).map((n) => limit(`callboard_LOG_${n - 1}`, -1)));
    expect(await seenBy(node, 'a')).toEqual([data]);
  });
});
