import type { CloudEvent, EventInput } from 'callboard';
import { beforeAll, describe, expect, it } from 'vitest';
import { eventually, expectBalanced, type LoggedSystem, startSystem, upTo } from '../support/systems.js';
import { contextOf, fixture, keyOnShard, seenBy } from './support.js';

let system: LoggedSystem;
beforeAll(async () => {
  system = await startSystem({ agents: fixture('agents.js') });
});

const add = (data: unknown): EventInput => ({ type: 'add', data });
const pass = (to: string, event: EventInput): EventInput => ({ type: 'pass', data: { to, event } });
const seen = (key: string) => seenBy(system, 'list', key);
const deadLettersOf = async (key: string) => (await system.deadLetters.list()).filter((letter) => letter.key === key);

/** Runs the check while `produce` is called without a pause. */
async function underTraffic(produce: (n: number) => Promise<unknown>, check: () => Promise<void>): Promise<void> {
  let done = false;
  const producers = upTo(8).map(async (n) => {
    while (!done) await produce(n);
  });
  await check().finally(() => {
    done = true;
  });
  await Promise.all(producers);
  await system.idle();
}

describe('send', () => {
  it('starts an actor on its first event, and keeps its events in order', async () => {
    expect(await system.inspect('list', 'ordered')).toBeUndefined();
    await Promise.all(upTo(500).map((n) => system.send('list', 'ordered', add(n))));
    expect(await system.inspect('list', 'ordered')).toEqual({
      status: 'active',
      tags: [],
      children: {},
      value: {},
      context: { key: 'ordered', seen: upTo(500) },
    });
  });

  it('drops a repeat of a source and id to the same actor only', async () => {
    const event = { ...add(1), id: 'one', source: '/a' };
    for (const key of ['repeats', 'repeats', 'other']) await system.send('list', key, event);
    await system.send('list', 'repeats', { ...event, source: '/b' });
    expect([await seen('repeats'), await seen('other')]).toEqual([[1, 1], [1]]);
  });

  it('takes the event as it was at the call', async () => {
    const data = { n: 1 };
    const sent = system.send('list', 'copied', add(data));
    data.n = 2;
    await sent;
    expect(await seen('copied')).toEqual([{ n: 1 }]);
  });

  it.each([
    ['UNKNOWN_AGENT', 'lsit', 'k', add(1), 'The agents are alarm, asker, counter, list'],
    ['INVALID_KEY', 'list', 7, add(1), 'must be a string, not 7'],
    ['INVALID_KEY', 'list', 'k'.repeat(4097), add(1), 'the limit is 4096'],
    ['INVALID_EVENT', 'list', 'k', 'add', 'must be an object'],
    ['UNSTORABLE_VALUE', 'list', 'k', add({ run() {} }), 'event.data.run is a function'],
    ['LIMIT_EXCEEDED', 'list', 'k', add('x'.repeat(9 * 2 ** 20)), 'over the limit'],
  ])('rejects with %s, and accepts nothing (%#)', async (code, agent, key, event, message) => {
    const { accepted } = await system.stats();
    await expect(system.send(agent, key as string, event as EventInput)).rejects.toMatchObject({
      code,
      message: expect.stringContaining(message),
    });
    expect((await system.stats()).accepted).toBe(accepted);
  });

  it('makes dead letters of bad, good, bad, good, and applies the good in order', async () => {
    await Promise.all(['1', 2, '3', 4].map((n) => system.send('list', 'mixed', { type: 'checked', data: { n } })));
    expect(await seen('mixed')).toEqual([{ n: 2 }, { n: 4 }]);
    expect(await deadLettersOf('mixed')).toMatchObject([
      { code: 'INVALID_DATA', agent: 'list', reason: expect.stringContaining('data.n'), event: { data: { n: '1' } } },
      { code: 'INVALID_DATA', event: { data: { n: '3' } } },
    ]);
  });
});

describe('publish and subscribe', () => {
  it('keys by partitionkey, else subject, and refuses an event with neither', async () => {
    await system.publish('lists.a', { ...add(1), partitionkey: 'by-key', subject: 'by-subject' });
    await system.publish('lists.a.b', { ...add(2), subject: 'by-subject' });
    await system.publish('lists.a', add(3));
    await system.publish('elsewhere', add(4));
    expect(await Promise.all(['by-key', 'by-subject', 'default'].map(seen))).toEqual([[1], [2], []]);
    const [letter] = (await system.deadLetters.list()).filter(({ code }) => code === 'INVALID_KEY');
    expect(letter).toMatchObject({ subject: 'lists.a', reason: expect.stringContaining('subjectToken') });
    await system.deadLetters.discard(letter!.id);
  });

  it.each(['', 'a..b', 'a.*', 'a b', 'a\r\nPUB b 0'])('refuses the subject %j', async (subject) => {
    await expect(system.publish(subject, add(1))).rejects.toMatchObject({ code: 'INVALID_SUBJECT' });
  });

  it('gives a subscriber a whole CloudEvent for each emit, until it unsubscribes', async () => {
    const heard: [CloudEvent, string][] = [];
    const unsubscribe = system.subscribe('news.>', (event, subject) => heard.push([event, subject]));
    const shout = (data: object) => system.send('list', 'town crier', { type: 'shout', data });
    await shout({ type: 'news.local', data: 1 });
    await shout({ type: 'rumour', topic: 'news.far.away', subject: 'mine' });
    await system.idle();
    unsubscribe();
    await shout({ type: 'news.late' });
    await system.idle();
    const filled = { specversion: '1.0', id: expect.any(String), source: '/agents/list/town%20crier' };
    expect(heard).toEqual([
      [{ ...filled, time: expect.any(String), type: 'news.local', subject: 'town crier', data: 1 }, 'news.local'],
      [{ ...filled, time: expect.any(String), type: 'rumour', subject: 'mine' }, 'news.far.away'],
    ]);
  });

  it('logs a subscriber that fails, and goes on to the next', async () => {
    const heard: unknown[] = [];
    system.subscribe('risky', () => JSON.parse('{'));
    system.subscribe('risky', () => Promise.reject(new Error('later')));
    system.subscribe('risky', ({ data }) => heard.push(data));
    await system.publish('risky', add(1));
    expect(heard).toEqual([1]);
    await eventually(() => expect(system.logs.filter((log) => log.message === 'a subscriber failed')).toHaveLength(2));
  });
});

describe('actors on different shards', () => {
  it('get tells and emits once and in order', async () => {
    const [from, told, hearer] = [keyOnShard('from', 0), keyOnShard('told', 1), keyOnShard('hearer', 1)];
    for (const n of upTo(200)) {
      void system.send('list', from, pass(told, add(n)));
      void system.send('list', from, { type: 'shout', data: { ...add(n), topic: 'lists.news', subject: hearer } });
    }
    await system.idle();
    expect([await seen(told), await seen(hearer)]).toEqual([upTo(200), upTo(200)]);
  });

  it('ask and reply, and postpone what comes meanwhile', async () => {
    const keys = upTo(5).map((n) => keyOnShard(`oracle${n}-`, 1));
    await Promise.all(keys.map((key, index) => system.send('list', key, add(new Date(index)))));
    const asker = keyOnShard('asker', 0);
    for (const key of keys) {
      void system.send('asker', asker, { type: 'put', data: { agent: 'list', key, event: { type: 'read' } } });
    }
    await system.idle();
    expect((await contextOf(system, 'asker', asker)).answers).toEqual(keys.map((_, index) => [new Date(index)]));
  });

  it('fail at the deadline when they ask each other', async () => {
    const [a, b] = [keyOnShard('a', 0), keyOnShard('b', 1)];
    const put = (key: string, event: object) => ({ type: 'put', data: { agent: 'asker', key, event, timeoutMs: 50 } });
    await system.send('asker', a, put(b, put(a, put(b, { type: 'hello' }))));
    await eventually(async () => expect((await contextOf(system, 'asker', a)).answers).toEqual(['TIMEOUT', 'TIMEOUT']));
    await eventually(async () => expect((await contextOf(system, 'asker', b)).answers).toEqual(['TIMEOUT']));
  });
});

describe('system.ask', () => {
  it('resolves with the reply', async () => {
    void system.send('list', 'asked', add(new Map([[1n, undefined]])));
    expect(await system.ask('list', 'asked', { type: 'read' })).toEqual([new Map([[1n, undefined]])]);
  });

  it('rejects at its deadline, on its signal, and at once for a dead letter', async () => {
    await expect(system.ask('list', 'mute', add(1), { timeoutMs: 20 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    const signal = AbortSignal.timeout(10);
    await expect(system.ask('list', 'mute', add(1), { signal })).rejects.toMatchObject({
      code: 'OUTCOME_UNKNOWN',
      cause: { name: 'TimeoutError' },
    });
    await expect(system.ask('list', 'mute', { type: 'checked' })).rejects.toThrow('does not match its schema');
  });
});

describe('timers', () => {
  it('fire with no further traffic, and not early', async () => {
    const rang = new Promise<CloudEvent>((resolve) => system.subscribe('alarm.rang', resolve));
    await system.send('alarm', 'short', { type: 'set', data: 20 });
    expect((await rang).subject).toBe('short');
    const { setAt, rangAt } = await contextOf(system, 'alarm', 'short');
    expect(rangAt).toBeGreaterThanOrEqual(setAt + 20);
  });

  it('may be longer than setTimeout allows, and do not hold up idle', async () => {
    const delayMs = 30 * 86_400_000;
    await system.send('alarm', 'long', { type: 'set', data: delayMs });
    await system.idle();
    const { value, context, timers } = (await system.inspect('alarm', 'long', { details: true })) as any;
    expect([value, Date.parse(timers[0].at)]).toEqual(['set', context.setAt + delayMs]);
  });
});

it('keeps an actor in a final state, and makes a dead letter of its next event', async () => {
  await system.send('alarm', 'finite', { type: 'set', data: 0 });
  await eventually(async () => expect((await system.inspect('alarm', 'finite'))?.value).toBe('ringing'));
  await system.send('alarm', 'finite', { type: 'finish' });
  await system.send('alarm', 'finite', { type: 'cancel' });
  expect(await system.inspect('alarm', 'finite')).toMatchObject({ status: 'done', value: 'done' });
  expect(await system.deadLetters.list()).toContainEqual(
    expect.objectContaining({ code: 'ACTOR_FINISHED', key: 'finite' }),
  );
});

it('lists the actors of an agent by key', async () => {
  await Promise.all(['c', 'a', 'b'].map((key) => system.send('counter', key, { type: 'count' })));
  expect(await system.actors({ agent: 'counter' })).toEqual(
    ['a', 'b', 'c'].map((key) => ({ agent: 'counter', key, status: 'active', value: {}, context: { count: 1 } })),
  );
  expect(await system.actors({ limit: 2 })).toHaveLength(2);
  await expect(system.actors({ agent: 'nobody' })).rejects.toMatchObject({ code: 'UNKNOWN_AGENT' });
});

describe('idle', () => {
  it('waits for any number of postponed events when nothing new arrives', async () => {
    const put = { type: 'put', data: { agent: 'list', key: 'oracle', event: { type: 'read' } } };
    await Promise.all(upTo(80).map(() => system.send('asker', 'patient', put)));
    await system.idle();
    expect((await contextOf(system, 'asker', 'patient')).answers).toHaveLength(80);
  });

  it('waits for a chain of tells while other traffic goes on, with the counts always in balance', async () => {
    const produce = async (n: number) => {
      await system.send('list', `busy${n}`, pass(`busy${n + 1}`, { type: 'ignored' }));
      expectBalanced(await system.stats());
    };
    await underTraffic(produce, async () => {
      const chain = upTo(20).reduce((event, n) => pass(n === 1 ? 'end' : `link${n}`, event), add('arrived'));
      void system.send('list', 'start', chain);
      await system.idle();
      expect(await seen('end')).toEqual(['arrived']);
    });
    expect((await system.stats()).pending).toBe(0);
  });

  it('resolves while other actors go on postponing and taking events', async () => {
    const put = { type: 'put', data: { agent: 'list', key: 'oracle', event: { type: 'read' } } };
    const produce = async (n: number) => {
      const { mail = 0 } = (await system.inspect('asker', `busy${n}`, { details: true })) ?? {};
      if (mail < 3) await Promise.all(upTo(3).map(() => system.send('asker', `busy${n}`, put)));
    };
    await underTraffic(produce, async () => {
      await eventually(async () => expect((await contextOf(system, 'asker', 'busy1')).answers[3]).toBeDefined());
      let idle = false;
      void system.idle().then(() => {
        idle = true;
      });
      await eventually(() => expect(idle).toBe(true));
    });
  });
});
