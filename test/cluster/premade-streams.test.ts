import { connectSystem } from 'callboard';
import { expect, it } from 'vitest';
import { eventually, upTo } from '../support/systems.js';
import { type Site, startCluster, startSite } from './sites.js';
import { seenBy } from './support.js';

const SUBJECTS = { LOG_0: 'callboard.sys.log.0', META: 'callboard.sys.meta', INPUT: 'lists.>', BOUND: 'lists.>' };
type Which = keyof typeof SUBJECTS;
const BOUND = { inputStream: 'callboard_BOUND' };

async function premake(site: Site, which: Which, { sealed, ...more }: Record<string, unknown> = {}): Promise<void> {
  const name = `callboard_${which}`;
  await site.api.add({ name, subjects: [SUBJECTS[which]], discard: 'new', ...more });
  if (sealed) await site.api.update(name, { sealed: true } as object);
}

const ALL: Which[] = ['LOG_0', 'META', 'INPUT', 'BOUND'];
const OWN: Which[] = ['LOG_0', 'META', 'INPUT'];
const STORES: Which[] = ['LOG_0', 'META'];

/** The setting that the error must name, the streams that are refused with it, and the first server that knows it. */
const REFUSED: [setting: string, config: Record<string, unknown>, streams: Which[], since?: number][] = [
  ['sealed', { sealed: true }, ALL],
  ['no_ack', { no_ack: true }, ALL],
  ['retention', { retention: 'interest' }, ALL],
  ['mirror', { mirror: { name: 'OTHER' }, subjects: [] }, ALL],
  ['max_msg_size', { max_msg_size: 1000 }, ALL],
  ['max_msg_size', { max_msg_size: 65_536 }, ['LOG_0']],
  ['storage "memory"', { storage: 'memory' }, OWN],
  ['deny_purge', { deny_purge: true }, ['LOG_0', 'INPUT']],
  ['sources', { sources: [{ name: 'OTHER' }] }, STORES],
  ['max_age', { max_age: 3600e9 }, STORES],
  ['max_bytes', { max_bytes: 2 ** 20 }, ['LOG_0']],
  ['max_msgs', { max_msgs: 100 }, ['LOG_0']],
  ['max_msgs_per_subject', { max_msgs_per_subject: 5 }, OWN],
  ['discard', { discard: 'old', max_bytes: 2 ** 24 }, STORES],
  ['allow_rollup_hdrs', { allow_rollup_hdrs: true }, ['INPUT']],
  ['republish', { republish: { src: 'callboard.sys.log.0', dest: 'copy' } }, ['LOG_0']],
  ['must have the subject', { subjects: ['unrelated'] }, STORES],
  ['first_seq', { first_seq: 100 }, STORES, 10],
  ['subject_transform', { subject_transform: { src: '>', dest: 'moved.>' } }, ALL, 10],
  ['subject_transform', { subject_transform: { src: 'lists.>', dest: 'moved.>' } }, ['INPUT', 'BOUND'], 10],
  ['allow_msg_ttl', { allow_msg_ttl: true }, ['INPUT'], 11],
  ['allow_msg_counter', { allow_msg_counter: true, discard: 'old' }, ALL, 12],
  ['allow_msg_schedules', { allow_msg_schedules: true, discard: 'old' }, ['INPUT'], 12],
  ['persist_mode', { persist_mode: 'async' }, OWN, 12],
];

it('refuses a stream by the name of the setting, and leaves no other', { tags: 'slow' }, async () => {
  const site = await startSite();
  await site.api.add({ name: 'OTHER' });
  for (const [setting, config, streams] of REFUSED.filter(([, , , since = 9]) => site.since(since))) {
    for (const which of streams) {
      await premake(site, which, config);
      const refusal = await site.establish(2, which === 'BOUND' ? BOUND : {}).catch((error) => error);
      expect(refusal.message, `${setting} on ${which}`).toMatch(new RegExp(`callboard_${which} .*${setting}`));
      expect(await site.names()).toEqual(['OTHER', `callboard_${which}`]);
      await site.api.delete(`callboard_${which}`);
    }
  }
});

it('gives streams with the plain subjects the identity on which the first nodes agree, and keeps their settings', {
  tags: 'slow',
}, async () => {
  const site = await startSite();
  for (const which of STORES) await premake(site, which, { max_bytes: 2 ** 26, deny_delete: true });
  await premake(site, 'INPUT', { subjects: ['lists.>', 'callboard.in.>', 'callboard.sys.mail.*'], max_bytes: 2 ** 25 });
  const [{ identity }, ...others] = await Promise.all([site.establish(2), ...upTo(3).map(() => site.establish(2))]);
  expect(others).toMatchObject([{ identity }, { identity }, { identity }]);
  expect(await site.config('LOG_0')).toMatchObject({
    subjects: [`callboard.sys.${identity}.log.0`],
    max_bytes: 2 ** 26,
  });
  expect((await site.config('META')).subjects).toEqual([`callboard.sys.${identity}.meta`]);
  expect(await site.config('INPUT')).toMatchObject({
    subjects: ['lists.>', 'callboard.in.>', ...[0, 1, 'all'].map((to) => `callboard.sys.${identity}.mail.${to}`)],
    max_bytes: 2 ** 25,
  });
  const node = await site.node({ partitions: 2 });
  for (const key of 'ab') await node.send('list', key, { type: 'add', data: key });
  expect([await seenBy(node, 'a'), await seenBy(node, 'b')]).toEqual([['a'], ['b']]);
});

it('refuses deny_delete only where replicas are trimmed by deleting', { tags: 'slow' }, async () => {
  const [site] = await startCluster(3);
  await eventually(() => premake(site!, 'LOG_0', { deny_delete: true, num_replicas: 3 }));
  if (site!.since(10)) expect(await site!.establish(1)).toMatchObject({ partitions: 1 });
  else await expect(site!.establish(1)).rejects.toThrow('deny_delete');
});

it('takes the identity that a meta stream was made with', async () => {
  const site = await startSite();
  await premake(site, 'META', { subjects: ['callboard.sys.north.meta'] });
  expect(await site.establish(1)).toMatchObject({ identity: 'north' });
});

it('works on a bound stream that is in memory, is never purged and takes only small messages', async () => {
  const site = await startSite();
  await premake(site, 'BOUND', { storage: 'memory', deny_purge: true, deny_delete: true, max_msg_size: 8192 });
  const node = await site.node({ jetstream: BOUND });
  expect(node.logs).toContainEqual(expect.objectContaining({ level: 'warn', setting: 'storage "memory"' }));
  const client = await connectSystem({ nats: site.server.url, logger: false });
  const data = 'x'.repeat(3000);
  await Promise.all([node, client].flatMap((one) => upTo(10).map(() => one.send('list', 'a', { type: 'add', data }))));
  await client.stop();
  await expect(node.send('list', 'a', { type: 'add', data: data.repeat(3) })).rejects.toMatchObject({
    code: 'LIMIT_EXCEEDED',
  });
  expect(await seenBy(node, 'a')).toHaveLength(20);
});

it('only warns of a setting that a system has already run with, and keeps within it', async () => {
  const site = await startSite();
  await site.establish(1);
  await site.api.update('callboard_LOG_0', { max_msg_size: 8192 });
  const node = await site.node({ partitions: 1 });
  expect(node.logs).toContainEqual(expect.objectContaining({ stream: 'callboard_LOG_0', setting: 'max_msg_size' }));
  for (const _ of upTo(5)) await node.send('list', 'a', { type: 'add', data: 'x'.repeat(5000) });
  expect(await seenBy(node, 'a')).toHaveLength(5);
});

it("leaves a transform to the system's keyed subjects alone", async ({ skip }) => {
  const site = await startSite();
  skip(!site.since(10), 'the server has no subject transforms');
  await site.establish(1);
  const subject_transform = { src: 'lists.*', dest: 'callboard.key.{{partition(1,1)}}.lists.{{wildcard(1)}}' };
  await site.api.update('callboard_INPUT', { subject_transform });
  await site.establish(1);
  expect(await site.config('INPUT')).toMatchObject({ subject_transform });
});
