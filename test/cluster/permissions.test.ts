// @module-tag slow
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connectSystem, partitionSubject } from 'callboard';
import { connect } from 'nats';
import { expect, it, onTestFinished } from 'vitest';
import { cli } from '../cli/child.js';
import { line } from '../cli/lines.js';
import { startProgram } from '../support/programs.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { configuredServer } from './configured-server.js';
import { fixture, partitionsOf, seenBy } from './support.js';

const PARTITIONS = 2;
const page = readFileSync(new URL('../../docs/reference/nats.md', import.meta.url), 'utf8');
const documented = /## Permissions\n.*?```text\n(.*?)```/s.exec(page)![1]!;

// The changes that the page describes below its configuration.
const streams = ['INPUT', 'META', 'TURNS', ...upTo(PARTITIONS).map((n) => `LOG_${n - 1}`)];
const forEachStream = (config: string): string =>
  config.replace(/"\$JS\.[^"]*\*[^"]*"/g, (entry) =>
    streams.map((one) => entry.replace('*', `callboard_${one}`)).join(),
  );
const inDomain = (config: string): string =>
  config.replace(/"\$JS\.API\.([^"]*)"/g, (entry, rest) => `${entry}, "$JS.hub.API.${rest}"`);

async function behindLeaf() {
  const hub = await configuredServer('jetstream { domain: hub }\nleafnodes { listen: "127.0.0.1:-1" }');
  const remotes = `leafnodes { remotes: [{ url: "nats://127.0.0.1:${await hub.portOf('leafnode')}" }] }`;
  const leaf = await configuredServer(`${inDomain(documented)}\n${remotes}`, { jetstream: false });
  const probe = await connect({ servers: leaf.url, user: 'node', pass: 'change-me' });
  await eventually(() => probe.request('$JS.hub.API.INFO'));
  await probe.close();
  return leaf;
}

it.each([
  ['narrowed to its streams', () => configuredServer(forEachStream(documented)), undefined],
  ["in its server's domain", () => configuredServer(`${inDomain(documented)}\njetstream { domain: hub }`), 'hub'],
  ['in the domain of a hub', behindLeaf, 'hub'],
])('runs a cluster with exactly the permissions in the manual, %s', { timeout: 120_000 }, async (_, serve, domain) => {
  const server = await serve();
  const nats = server.as('node:change-me');
  const jetstream = { leaseMs: 2000, ...(domain && { domain }) };
  const options = { agents: fixture('lists.js'), nats, jetstream, workers: 1, partitions: PARTITIONS };
  const command = (args: string[], input = '') =>
    cli([...args, '--nats', nats, ...(domain ? ['--jetstream-domain', domain] : [])], { input });
  const [operator, shop] = await Promise.all([
    connect({ servers: server.url, user: 'node', pass: 'change-me' }),
    connect({ servers: server.url, user: 'shop', pass: 'change-me', inboxPrefix: '_INBOX.shop' }),
  ]);
  onTestFinished(async () => void (await Promise.all([operator.close(), shop.close()])));
  const event = (type: string, subject: string, data?: unknown) =>
    JSON.stringify({ specversion: '1.0', id: crypto.randomUUID(), source: '/shop', type, subject, data });

  const node = await startSystem(options);
  onTestFinished(() => node.stop({ timeoutMs: 1000 }));
  const dying = startProgram([
    process.execPath,
    fixture('node.js'),
    JSON.stringify({ ...options, dataDir: scratchFolder() }),
  ]);
  await eventually(async () => expect([dying.lines, (await partitionsOf(node)).length]).toEqual([['ready'], 1]));
  const client = await connectSystem({ nats, jetstream, logger: false });
  onTestFinished(() => client.stop({ timeoutMs: 1000 }));

  const news: unknown[] = [];
  client.subscribe('news.>', ({ data }) => void news.push(data));
  const keys = upTo(6).map((n) => `k${n}`);
  for (const key of keys) {
    await shop.request('lists.x', event('add', key, 1), { timeout: 30_000 });
    await shop.request(partitionSubject('lists.x', key, options), event('add', key, 2), { timeout: 30_000 });
    await client.publish('lists.x', { type: 'add', subject: key, data: 3 });
    await client.send('list', key, { type: 'shout', data: { type: 'news.told', data: key } });
    expect((await shop.request('callboard.ask.list', event('read', key), { timeout: 30_000 })).json()).toEqual([
      1, 2, 3,
    ]);
  }
  await eventually(() => expect(news.toSorted()).toEqual(keys));

  // Commits that leave little state behind, until a log has been compacted and the input trimmed.
  const manager = await operator.jetstreamManager({ ...(domain && { domain }) });
  const firstOf = async (stream: string) => (await manager.streams.info(`callboard_${stream}`)).state.first_seq;
  for (const _ of upTo(8)) await client.send('list', 'large', { type: 'checked', data: 'x'.repeat(200_000) });
  await client.idle();
  for (const { id } of await client.deadLetters.list()) await client.deadLetters.discard(id);
  await eventually(async () => expect(Math.max(await firstOf('LOG_0'), await firstOf('LOG_1'))).toBeGreaterThan(1));
  await eventually(async () => expect(await firstOf('INPUT')).toBeGreaterThan(1));

  dying.child.kill('SIGKILL');
  expect(await command(['publish', 'lists.x', '-'], line('add', 'k1', 0, { data: 4 }))).toMatchObject({ code: 0 });
  for (const key of keys) expect(await seenBy(client, key)).toEqual(key === 'k1' ? [1, 2, 3, 4] : [1, 2, 3]);
  await node.stop();
  expect(await command(['export', join(scratchFolder(), 'backup')])).toMatchObject({ code: 0 });
  expect(server.log().match(/.*Violation.*/g)).toBeNull();
});
