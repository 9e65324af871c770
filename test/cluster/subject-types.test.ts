import { encodeBatch, encodeEvent, partitionSubject, type SystemOptions } from 'callboard';
import { connect, headers } from 'nats';
import { afterEach, describe, expect, it, onTestFinished } from 'vitest';
import { eventually, expectBalanced, startSystem } from '../support/systems.js';
import { configuredServer } from './configured-server.js';
import { fixture, seenBy, useServer } from './support.js';

const rig = useServer();
afterEach(() => rig.reset());

const agents = fixture('guarded.js');
const event = (type: string, more: object = {}): any => ({
  specversion: '1.0',
  id: crypto.randomUUID(),
  source: '/test',
  subject: 'a',
  type,
  ...more,
});

function headersOf(fields: Record<string, string>) {
  const all = headers();
  for (const [name, value] of Object.entries(fields)) all.set(name, value);
  return all;
}

describe.each<[string, Partial<SystemOptions>]>([
  ['JetStream', {}],
  ['core NATS', { durable: false, dataDir: undefined }],
])('the `types` of a subscription, on %s', (_, mode) => {
  it('keep a user who may publish on one subject to its types, in every format and mode', async () => {
    const publish = JSON.stringify(['readers.east', 'callboard.in.*.readers.east']);
    const users = `{ user: node, password: p }, { user: reader, password: p, permissions: { publish: ${publish} } }`;
    const server = await configuredServer(`authorization { users: [${users}] }`);
    const node = await startSystem({ agents, nats: server.as('node:p'), workers: 2, partitions: 4, ...mode });
    onTestFinished(() => node.stop({ timeoutMs: 1000 }));
    const reader = await connect({ servers: server.url, user: 'reader', pass: 'p' });
    onTestFinished(() => reader.close());

    reader.publish('alarm', JSON.stringify(event('alarm')));
    let each = 0;
    for (const subject of ['readers.east', partitionSubject('readers.east', 'a', { partitions: 4 })]) {
      const send = (message: { body: Uint8Array; headers: Record<string, string> }) =>
        reader.publish(subject, message.body, { headers: headersOf(message.headers) });
      for (const format of ['json', 'msgpack', 'protobuf'] as const) {
        for (const type of ['alarm', 'badge'])
          for (const mode of ['structured', 'binary'] as const) send(encodeEvent(event(type), { format, mode }));
        send(encodeBatch([event('alarm'), event('badge')], { format }));
        each += 3;
      }
      for (const type of ['alarm', 'badge']) reader.publish(subject, JSON.stringify(event(type)));
      each++;
    }
    await reader.flush();
    await node.idle();
    expect(await seenBy(node, 'a', 'gate')).toEqual(Array(each).fill('badge'));
    const refused = Array(each).fill({ code: 'TYPE_NOT_ALLOWED', agent: 'gate', subject: 'readers.east' });
    expect(await node.deadLetters.list()).toMatchObject(refused);

    await node.deadLetters.replayAll({});
    await node.idle();
    expect(await seenBy(node, 'a', 'gate')).toHaveLength(each);
    expect(await node.deadLetters.list()).toMatchObject(refused);
    expectBalanced(await node.stats());
  });

  it('leave an asker only the types that are listed', async () => {
    const node = await rig.node({ agents, ...mode });
    const ask = (type: string) =>
      rig.client.request('callboard.ask.gate', JSON.stringify(event(type)), { timeout: 60_000 });
    const refused = await ask('unlock');
    expect([refused.headers?.get('Nats-Service-Error-Code'), refused.json()]).toEqual([
      '403',
      { code: 'TYPE_NOT_ALLOWED', message: expect.stringContaining('only "badge", "pass", "alarm"') },
    ]);
    expect((await ask('badge')).json()).toBe('seen');
    expect(await seenBy(node, 'a', 'gate')).toEqual(['badge']);
  });
});

it('takes over the stream of code without `types` unchanged, and holds its backlog to them', {
  tags: 'slow',
}, async () => {
  const config = async () => (await (await rig.streams()).info('callboard_INPUT')).config;
  await (await rig.node({ agents: fixture('unguarded.js') })).stop();
  const before = await config();
  for (const type of ['unlock', 'badge']) await rig.produce('readers.east', event(type));
  const node = await rig.node({ agents });
  await eventually(async () => expect(await seenBy(node, 'a', 'gate')).toEqual(['badge']));
  expect(await node.deadLetters.list()).toMatchObject([{ code: 'TYPE_NOT_ALLOWED' }]);
  expect(await config()).toEqual(before);
});

it('gives as `acceptedAt()` the time of the stream for a backlog, and of the turn for a tell', {
  tags: 'slow',
}, async () => {
  const first = await rig.node({ agents });
  await first.stop();
  await rig.produce('readers.east', event('pass', { data: 'b' }));
  const stored = await (await rig.streams()).getMessage('callboard_INPUT', { last_by_subj: 'readers.east' });
  const node = await rig.node({ agents });
  await eventually(async () => expect(await seenBy(node, 'b', 'gate')).toEqual(['unlock']));
  const [sender, receiver] = await Promise.all(
    ['a', 'b'].map(async (key) => (await node.inspect('gate', key))!.context.times[0]),
  );
  expect(Math.abs(sender.acceptedAt - stored.time.getTime())).toBeLessThanOrEqual(1);
  expect(sender.now).toBeGreaterThan(sender.acceptedAt);
  expect(receiver.acceptedAt).toBe(sender.now);
});
