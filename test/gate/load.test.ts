import { setTimeout as sleep } from 'node:timers/promises';
import type { System } from 'callboard';
import { headers } from 'nats';
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { fromRoot } from '../cli/child.js';
import { useServer } from '../cluster/support.js';
import { handlerOf, serve, tokenOf } from '../http/support.js';
import { eventually, startSystem, upTo } from '../support/systems.js';
import { allow } from './support.js';

const rig = useServer();
beforeEach(() => rig.reset());
afterEach(() => void vi.unstubAllEnvs());

const options = {
  agents: fromRoot('test/gate/fixtures/busy-door.js'),
  workers: 1,
  partitions: 1,
  policy: allow,
  services: { ran() {} },
};
const stores = [
  ['the embedded store', (more: object) => startSystem({ ...options, ...more })],
  ['JetStream', (more: object) => rig.node({ ...options, ...more })],
] as const;

/** Each event has an actor of its own, so that none is put off. */
const flood = (system: System<any>, count: number, ms: number) =>
  upTo(count).map((n) => system.send('busy', `k${n}`, { type: 'work', data: ms }).catch(() => {}));
const trailOf = async (system: System<any>) => (await system.audit.list({ stale: true })).map(({ outcome }) => outcome);
const viewOf = async (system: System<any>, key = 'lab') => {
  await system.result('door', key);
  return (await system.inspect('door', key, { stale: true })) as any;
};

describe.each(stores)('on %s', (_, start) => {
  it('a call and its result pass five minutes of input', { tags: 'slow' }, async () => {
    const system = await start({});
    onTestFinished(() => system.stop({ timeoutMs: 0 }));
    system.send('door', 'lab', { type: 'open' }).catch(() => {});
    flood(system, 30_000, 10);
    expect((await viewOf(system)).value).toBe('open');
  });

  it('a tool does not run if the policy has turned while its start was held up', { tags: 'slow' }, async () => {
    const ran = vi.fn();
    const answers = ['allow'];
    const policy = () => {
      // The host is busy, as with a long collection of garbage, once the decision is made.
      setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150));
      return { effect: answers.pop() ?? 'deny' };
    };
    const system = await start({ policy, services: { ran } });
    await system.send('door', 'lab', { type: 'open' });
    expect([(await viewOf(system)).context.error.code, ran.mock.calls]).toEqual(['DENIED', []]);
    expect(await trailOf(system)).toEqual(['allow', 'started', 'withdrawn', 'deny']);
  });

  it.each([
    ['the timer', false, 'late'],
    ['a cancel that came before the deadline', true, 'cancelled'],
  ])(
    'a result that comes after a deadline goes behind %s, though the shard is behind',
    { tags: 'slow' },
    async (_, cancels, state) => {
      const ran = () => {
        flood(system, 400, 10);
        if (cancels) void system.send('door', 'lab', { type: 'cancel' });
        return sleep(1600);
      };
      const system: System<any> = await start({ services: { ran } });
      await system.send('door', 'lab', { type: 'hurry' });
      expect((await viewOf(system)).value).toBe(state);
      await eventually(async () =>
        expect(await trailOf(system)).toEqual(['allow', 'started', 'cancelled', 'succeeded']),
      );
    },
  );
});

it.each([
  ['an async policy', (policy: any) => ({ policy: async (call: any) => policy(call) })],
  ['a guard', (policy: any) => ({ policy, guards: [() => {}] })],
])(
  'with %s, no tool runs on consent that has stood behind the work of other tools',
  { tags: 'slow' },
  async (_, gate) => {
    // The age of a consent is counted in runs, each of which takes at least 30 ms.
    const askedAt = new Map<string, number>();
    const ages: number[] = [];
    const policy = ({ key }: any) => askedAt.set(key, ages.length) && { effect: 'allow' };
    const ran = ({ key }: any) => {
      ages.push(ages.length - askedAt.get(key)!);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
    };
    const system = await startSystem({ ...options, ...gate(policy), services: { ran } });
    await Promise.all(upTo(50).map((n) => system.send('door', `k${n}`, { type: 'open' })));
    await system.idle();
    expect([ages.length, ages.filter((age) => age > 3)]).toEqual([50, []]);
  },
);

it('is idle while calls wait for a slow rate, in memory and in the store', { tags: 'slow' }, async () => {
  const ran = vi.fn();
  const system = await startSystem({ ...options, services: { ran } });
  await Promise.all(upTo(30).map((n) => system.send('door', `k${n}`, { type: 'beg', data: 'x'.repeat(900_000) })));
  await system.idle();
  expect(ran).toHaveBeenCalledOnce();
});

it("asks the policy again when a slow guard has outlasted the policy's answer", { tags: 'slow' }, async () => {
  let effect = 'allow';
  const guards = [
    async () => {
      await sleep(150);
      effect = 'deny';
    },
  ];
  const system = await startSystem({ ...options, policy: () => ({ effect }) as any, guards });
  await system.send('door', 'lab', { type: 'open' });
  expect([(await viewOf(system)).value, await trailOf(system)]).toEqual(['refused', ['deny']]);
});

it('does not start a recovered call whose cancel the stream had accepted behind a backlog', {
  tags: 'slow',
}, async () => {
  const asked = vi.fn(() => new Promise<never>(() => {}));
  const first = await rig.node({ ...options, policy: asked, jetstream: { leaseMs: 500 } });
  await first.send('door', 'lab', { type: 'open' });
  await eventually(() => expect(asked).toHaveBeenCalled());
  await first.stop({ timeoutMs: 0 });
  await Promise.all(upTo(5000).map((n) => rig.produce('doors.x', { type: 'note', subject: `k${n}` })));
  await rig.produce('doors.x', { type: 'cancel', subject: 'lab' });
  const ran = vi.fn();
  const second = await rig.node({ ...options, services: { ran } });
  await second.idle();
  expect([(await viewOf(second)).value, ran.mock.calls]).toEqual(['cancelled', []]);
});

describe('an isolated tool', () => {
  it('sends, reports progress, knows its caller, and gives JSON forms and whole errors', { tags: 'slow' }, async () => {
    const system = await startSystem(options);
    const heard: any[] = [];
    system.subscribe('callboard.call.progress', ({ data }) => heard.push(data));
    await system.send('door', 'lab', { type: 'crunch' }, { caller: 'ana' });
    await system.send('door', 'bad', { type: 'crunch', data: 'throw' });
    expect([(await viewOf(system)).context, heard]).toMatchObject([
      { note: 'ana', output: { id: 'abc' } },
      [{ progress: 'half' }],
    ]);
    expect((await viewOf(system, 'bad')).context.error.cause).toMatchObject({
      name: 'PermanentError',
      status: 402,
      cause: { code: 9 },
    });
  });

  it('tries `services()` again for the next call', async () => {
    vi.stubEnv('FAIL_FIRST_LOAD', '1');
    const system = await startSystem(options);
    for (const [key, state] of [
      ['a', 'refused'],
      ['b', 'open'],
    ]) {
      await system.send('door', key!, { type: 'crunch' });
      expect((await viewOf(system, key)).value).toBe(state);
    }
  });

  it('does not run on consent that is older than its thread', { tags: 'slow' }, async () => {
    vi.stubEnv('LOAD_MS', '600');
    let deniesFrom = Infinity;
    const policy = () => {
      deniesFrom = Math.min(deniesFrom, Date.now() + 400);
      return { effect: Date.now() < deniesFrom ? 'allow' : 'deny' } as const;
    };
    const system = await startSystem({ ...options, policy });
    await system.send('door', 'lab', { type: 'crunch' });
    expect((await viewOf(system)).context).toEqual({ error: expect.objectContaining({ code: 'DENIED' }) });
  });
});

describe('audit events on NATS', () => {
  const openAll = async (system: System<any>, prefix: string) => {
    await Promise.all(upTo(300).map((n) => system.send('door', `${prefix}${n}`, { type: 'open' })));
    await system.idle();
  };

  it('reach a subscriber from the moment that it listens, each with the id of its record', {
    tags: 'slow',
  }, async () => {
    const system = await rig.node(options);
    await openAll(system, 'unheard');
    const heard: any[] = [];
    const listening = rig.client.subscribe('callboard.audit.result', {
      callback: (_, message) => heard.push(message.json()),
    });
    onTestFinished(() => listening.unsubscribe());
    await rig.client.flush();
    await openAll(system, 'heard');
    await rig.client.flush();
    const records = (await system.audit.list({ about: 'heard', limit: Infinity })).filter(
      ({ kind, key }) => kind === 'result' && key.startsWith('heard'),
    );
    expect(heard.map(({ id, data }) => [id, data])).toEqual(records.map((record) => [`audit-${record.id}`, record]));
  });
});

it("takes the caller from an HTTP request's token, and from nothing that a sender can write", async () => {
  const callers: Record<string, unknown> = {};
  const system = await rig.node({
    ...options,
    services: {
      ran: ({ key, caller }: any) => {
        callers[key] = caller;
      },
    },
  });
  const url = await serve(handlerOf(system));
  const post = (path: string, body: object, type = 'application/json') =>
    fetch(url + path, {
      method: 'POST',
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${tokenOf('ana')}`, 'content-type': type },
    });
  const event = { specversion: '1.0', id: '1', source: '/s', type: 'open', caller: 'eve' };
  await post('/api/send', { agent: 'door', key: 'sent', event: { type: 'open' } });
  await post('/events/doors.x', { ...event, subject: 'published' }, 'application/cloudevents+json');
  expect(
    (await post('/api/send', { agent: 'door', key: 'named', event: { type: 'open' }, caller: 'eve' })).status,
  ).toBe(400);
  const claimed = headers();
  claimed.set('caller', 'eve');
  await rig.client
    .jetstream()
    .publish('doors.x', Buffer.from(JSON.stringify({ ...event, subject: 'outside' })), { headers: claimed });
  await system.idle();
  expect(callers).toStrictEqual({ sent: 'ana', published: 'ana', outside: undefined });
});
