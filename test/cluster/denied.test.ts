import { connectSystem, type SystemOptions } from 'callboard';
import { connect } from 'nats';
import { describe, expect, it, onTestFinished } from 'vitest';
import { denialIn } from '../../src/nats/denial.js';
import { eventually, expectBalanced, startSystem, upTo } from '../support/systems.js';
import { configuredServer } from './configured-server.js';
import { fixture, seenBy } from './support.js';

const CORE = { durable: false, dataDir: undefined };

const denying = ({ publish = [] as string[], subscribe = [] as string[], more = '' }) => {
  const deny = (subjects: string[]) => `{ deny: ${JSON.stringify(['nothing', ...subjects])} }`;
  const limited = `{ user: node, password: p, permissions: { publish: ${deny(publish)}, subscribe: ${deny(subscribe)} } }`;
  return `authorization { users: [{ user: free, password: p }, ${limited}] }\n${more}`;
};

async function setUp(denied: Parameters<typeof denying>[0]) {
  const server = await configuredServer(denying(denied));
  const free = await connect({ servers: server.url, user: 'free', pass: 'p' });
  onTestFinished(() => free.close());
  async function start(options: Partial<SystemOptions> = {}) {
    const settings = { agents: fixture('lists.js'), nats: server.as('node:p'), workers: 1, partitions: 2 };
    const node = await startSystem({ ...settings, ...options });
    onTestFinished(() => node.stop({ timeoutMs: 1000 }));
    return node;
  }
  return { server, free, start };
}

const shout = (topic: string, data: unknown) => ({ type: 'shout', data: { type: 'add', topic, subject: 'b', data } });

describe.each<[string, Partial<SystemOptions>]>([
  ['JetStream', {}],
  ['core NATS', CORE],
])('a subject that NATS denies to a node on %s', (_, mode) => {
  it('makes publish reject by name, and leaves the events beside it alone', async () => {
    const node = await (await setUp({ publish: ['alarms.>'] })).start(mode);
    const subjects = ['news.a', 'alarms.fire', 'alarms."\\\u200bü', 'news.b'];
    const outcomes = await Promise.allSettled(subjects.map((subject) => node.publish(subject, { type: 'fire' })));
    expect(outcomes).toMatchObject([
      { status: 'fulfilled' },
      { reason: { code: 'NATS_DENIED', message: expect.stringContaining('Publish to "alarms.fire"') } },
      { reason: { code: 'NATS_DENIED' } },
      { status: 'fulfilled' },
    ]);
    expect([await node.deadLetters.list(), (await node.readiness()).ready]).toEqual([[], true]);
  });

  it('is not held against the events that go out with an answer to it', async () => {
    const { free, start } = await setUp({ publish: ['mine.>'] });
    const node = await start({ ...mode, agents: fixture('guarded.js') });
    const news = free.subscribe('news', { max: 200 });
    for (const n of upTo(200)) {
      const event = { specversion: '1.0', id: `${n}`, source: '/test', type: 'badge', subject: 'a' };
      free.publish('callboard.ask.gate', JSON.stringify(event), { reply: `mine.${n}` });
    }
    for await (const _ of news);
    await node.idle();
    expect(await node.deadLetters.list()).toEqual([]);
  });

  it('keeps each emit, and a replay publishes it on NATS alone', async () => {
    const { server, free, start } = await setUp({ publish: ['lists.denied'] });
    const outside: unknown[] = [];
    for (const subject of ['lists.denied', 'news'])
      free.subscribe(subject, { callback: (_, message) => void outside.push(message.json<any>().data) });
    await free.flush();
    const node = await start(mode);
    const inside: unknown[] = [];
    node.subscribe('lists.denied', ({ data }) => void inside.push(data));
    await Promise.all([
      ...upTo(50).map((n) => node.send('list', 'a', shout('lists.denied', n))),
      node.send('list', 'a', shout('news', 'allowed')),
      node.send('list', 'a', { type: 'pass', data: { to: 'c', event: { type: 'add', data: 'told' } } }),
    ]);
    await node.idle();
    await free.flush();
    expect([outside, await seenBy(node, 'b'), await seenBy(node, 'c')]).toEqual([['allowed'], upTo(50), ['told']]);
    const letters = await node.deadLetters.list();
    expect(letters).toMatchObject(upTo(50).map(() => ({ code: 'NATS_DENIED', subject: 'lists.denied' })));

    await node.deadLetters.replay(letters.at(-1)!.id);
    await node.idle();
    const again = await node.deadLetters.list();
    expect(again).toHaveLength(50);

    await server.reload(denying({}));
    const before = await node.stats();
    for (const { id } of again) await node.deadLetters.replay(id);
    await node.idle();
    await free.flush();
    expect([outside, inside, await node.deadLetters.list()]).toEqual([['allowed', ...upTo(50)], upTo(50), []]);
    const after = await node.stats();
    expect(after).toMatchObject({ accepted: before.accepted, duplicates: 0 });
    expectBalanced(after);
  });

  it("makes no dead letter of the runtime's own events, and logs each subject once", async () => {
    const { start } = await setUp({ publish: ['callboard.>'] });
    const policy = () => ({ effect: 'allow' }) as const;
    const node = await start({ ...mode, name: 'site', agents: fixture('doors.js'), policy, services: { unlock() {} } });
    for (const n of upTo(3)) {
      await node.send('door', `d${n}`, { type: 'unlock' });
      await node.idle();
    }
    expect([await node.deadLetters.list(), (await node.readiness()).ready]).toEqual([[], true]);
    const reasons = node.logs.filter(({ level }) => level === 'error').map(({ reason }) => reason);
    expect(reasons).toEqual([...new Set(reasons)]);
    expect(reasons.join()).toMatch(/callboard\.agent\.ready.*callboard\.audit\./);
  });

  it('costs one log line if it is that of the asks', async () => {
    const node = await (await setUp({ subscribe: ['callboard.ask.>'] })).start(mode);
    expect(await node.ask('list', 'a', { type: 'read' })).toEqual([]);
    expect(node.logs.filter(({ level }) => level === 'warn' || level === 'error')).toMatchObject([
      { message: 'takes no asks over NATS', reason: expect.stringContaining('callboard.ask.*') },
    ]);
    expect(await node.readiness()).toMatchObject({ ready: true });
  });
});

describe('a missing permission', () => {
  it('is noticed when the server has mapped the subject', async () => {
    const { start } = await setUp({ publish: ['inner.>'], more: 'mappings { "outer.*": "inner.$1" }' });
    const node = await start(CORE);
    await expect(node.publish('outer.a', { type: 'add' })).rejects.toMatchObject({ code: 'NATS_DENIED' });
    await node.send('list', 'a', shout('outer.a', 1));
    await node.idle();
    expect(await node.deadLetters.list()).toMatchObject([{ code: 'NATS_DENIED', subject: 'outer.a' }]);
  });

  it.each<[string, Parameters<typeof denying>[0], Partial<SystemOptions>, RegExp]>([
    ['presence', { publish: ['callboard.sys.presence', 'callboard.sys.*.presence'] }, {}, /Publish to .*presence/],
    ['direct messages', { publish: ['callboard.sys.reply.>', 'callboard.sys.*.reply.>'] }, {}, /Publish to .*reply/],
    ['hearing other nodes', { subscribe: ['callboard.sys.>'] }, {}, /Subscription to "callboard.sys/],
    ['an inbox', { subscribe: ['_INBOX.>'] }, {}, /Subscription to "_INBOX/],
    ["the agents' subjects", { subscribe: ['lists.>'] }, CORE, /Subscription to "lists.>"/],
    [
      "the API of the server's own domain",
      { publish: ['$JS.API.STREAM.CREATE.>'], more: 'jetstream { domain: site }' },
      { jetstream: { domain: 'site' } },
      /Publish to "\$JS.API.STREAM.CREATE/,
    ],
  ])('for %s fails the start by name', async (_, denied, options, message) => {
    await expect((await setUp(denied)).start(options)).rejects.toThrow(message);
  });

  it.each<[string, Parameters<typeof denying>[0], Partial<SystemOptions>, RegExp]>([
    ['presence', { publish: ['callboard.sys.presence', 'callboard.sys.*.presence'] }, {}, /Publish to .*presence/],
    ['pulling input', { publish: ['$JS.API.CONSUMER.MSG.NEXT.>'] }, {}, /Publish to .*MSG\.NEXT/],
    ['hearing other nodes', { subscribe: ['callboard.sys.>'] }, {}, /Subscription to "callboard.sys/],
    ["the agents' subjects", { subscribe: ['lists.>'] }, CORE, /Subscription to "lists.>"/],
  ])(
    'for %s makes a running node unready, until it is granted',
    { tags: 'slow' },
    async (_, denied, options, message) => {
      const { server, free, start } = await setUp({});
      const node = await start(options);
      const produce = (subject: string) =>
        free.publish(
          'lists.x',
          JSON.stringify({ specversion: '1.0', id: subject, source: '/t', type: 'add', subject }),
        );
      await server.reload(denying(denied));
      // Enough to use up a pull request that the server already has.
      if (denied.publish?.[0]?.startsWith('$')) for (const n of upTo(9000)) produce(`k${n % 10}`);
      await eventually(async () => expect((await node.readiness()).problems.join()).toMatch(message));
      await server.reload(denying({}));
      await eventually(async () => expect(await node.readiness()).toMatchObject({ ready: true }));
      produce('later');
      await eventually(async () => expect(await seenBy(node, 'later')).toHaveLength(1));
    },
  );

  it("makes a client's send and read reject by name", { tags: 'slow' }, async () => {
    const { server, start } = await setUp({});
    await start({ nats: server.as('free:p') });
    const client = await connectSystem({ nats: server.as('node:p'), logger: false });
    onTestFinished(() => client.stop({ timeoutMs: 0 }));
    await client.inspect('list', 'a');
    await server.reload(denying({ publish: ['callboard.sys.>'] }));
    await expect(client.inspect('list', 'a')).rejects.toThrow(/Publish to .*reply/);
    await expect(client.send('list', 'a', { type: 'add' })).rejects.toThrow(/Publish to .*mail/);
  });

  it("is logged for the program's subscription, which begins when it is granted", { tags: 'slow' }, async () => {
    const { server, free, start } = await setUp({ subscribe: ['news'] });
    const node = await start(CORE);
    const heard: string[] = [];
    node.subscribe('news', ({ type }) => void heard.push(type));
    await eventually(() => expect(node.logs.map(({ reason }) => reason).join()).toContain('Subscription to "news"'));
    expect(await node.readiness()).toMatchObject({ ready: true });
    await server.reload(denying({}));
    await eventually(() => {
      free.publish('news', JSON.stringify({ specversion: '1.0', id: '1', source: '/t', type: 'told' }));
      expect(heard).toContain('told');
    });
  });

  it('is not read into other errors of the server', () => {
    expect(denialIn("-ERR 'Stale Connection'\r\n")).toBeUndefined();
  });
});
