import { describe, expect, it } from 'vitest';
import { ask, type MailboxSettings, recentEvents, reply, tell } from '../../src/index.js';
import { everyCrashPoint } from '../../src/testing/index.js';
import { type Args, agentOf, fail, HOUR, log, start } from './support.js';

const outcome = log(({ event }) => event.output ?? event.error.code);

/** On `ask` it waits for the actor that the event names. `work` is for when it is free. */
const asker = (mailbox: Partial<MailboxSettings> = {}) =>
  agentOf(
    {
      initial: 'free',
      // `hello` is taken, and never answered.
      on: { peek: { actions: log() }, hello: {} },
      states: {
        free: {
          on: {
            ask: 'waiting',
            work: { actions: log() },
            reading: { actions: log() },
            ping: { actions: reply('pong') },
          },
        },
        waiting: {
          on: { cancel: 'free' },
          invoke: {
            src: ask,
            input: ({ event }: Args) => ({
              agent: 'a',
              key: 'mute',
              event: { type: 'hello' },
              timeoutMs: 1000,
              ...event.data,
            }),
            onDone: { target: 'free', actions: outcome },
            onError: { target: 'free', actions: outcome },
          },
        },
      },
    },
    { mailbox },
  );

async function waiting(mailbox?: Partial<MailboxSettings>) {
  const test = await start(asker(mailbox), { startTime: 0 });
  await test.send('ask');
  return test;
}

describe('a waiting actor', () => {
  it('postpones what another state handles, durably and in order, and takes the rest at once', async () => {
    const { system, send, logged } = await waiting();
    await Promise.all([send('work', 1), send('peek', 2), send('work', 3), send('unknown')]);
    expect(await system.stats()).toMatchObject({ pending: 2, ignored: 1 });
    await system.restart({ downtimeMs: 1000 });
    expect(await logged()).toEqual([2, 'TIMEOUT', 1, 3]);
  });

  it('makes dead letters of what a cancel overtook', async () => {
    const { send, logged, codes } = await waiting();
    await Promise.all([send('work', 1), send('cancel'), send('work', 2)]);
    expect([await logged(), await codes()]).toEqual([[2], ['OVERTAKEN']]);
  });

  it('makes a dead letter of what was postponed for too long', async () => {
    const { system, send, logged, codes } = await waiting({ maxPostponeMs: 600 });
    await send('work', 1);
    await system.advance(500);
    await send('work', 2);
    await system.advance(500);
    expect([await logged(), await codes()]).toEqual([['TIMEOUT', 2], ['POSTPONED_TOO_LONG']]);
  });
});

describe('a full mailbox', () => {
  it('holds its sender back until there is room, and no other', async () => {
    const { system, send, logged } = await waiting({ size: 1 });
    await send('work', 1);
    const held = send('work', 2).then(system.now);
    expect(await send('work', 3, 'other').then(system.now)).toBe(0);
    expect(await held).toBe(1000);
    expect(await logged()).toEqual(['TIMEOUT', 1, 2]);
  });

  it('slows a producer that is ten times too fast, so that mail stays bounded and none is lost', async () => {
    const { system, send, logged } = await start(asker({ size: 5 }));
    const pending: number[] = [];
    for (let events = 0; events < 60; events++) {
      await send('ask');
      pending.push((await system.stats()).pending);
      await system.advance(100);
    }
    expect(Math.max(...pending)).toBe(5);
    await system.advance(HOUR);
    expect(await logged()).toHaveLength(60);
    // Each event also makes a question to the mute actor.
    expect(await system.stats()).toMatchObject({ accepted: 120, processed: 120, pending: 0 });
  });

  it('lets a sender give up, with its event not accepted', async () => {
    const { system, send, logged } = await waiting({ size: 1 });
    await send('work', 1);
    const abort = new AbortController();
    const held = system.send('a', 'k', { type: 'work', data: 2 }, { signal: abort.signal }).catch((error) => error);
    await system.advance(10);
    abort.abort('enough');
    expect(await held).toBe('enough');
    await system.advance(HOUR);
    expect(await logged()).toEqual(['TIMEOUT', 1]);
  });

  it('does not delay an event that the waiting state handles', async () => {
    const { system, send, value } = await waiting({ size: 1 });
    await send('work', 1);
    await send('cancel');
    expect([await value(), system.now()]).toEqual(['free', 0]);
  });

  it.each([
    ['drop-oldest', [3, 4]],
    ['keep-latest', [1, 4]],
  ] as const)('under %s drops and counts, and holds nobody back after a restart', async (overflow, kept) => {
    const { system, send, logged } = await waiting({ size: 2, overflow });
    await Promise.all([send('work', 1), send('reading', 2)]);
    await system.restart();
    await send('reading', 3);
    await send('reading', 4);
    expect(system.now()).toBe(0);
    await system.advance(1000);
    expect(await logged()).toEqual(['TIMEOUT', ...kept]);
    expect(await system.stats()).toMatchObject({ dropped: 2, pending: 0 });
  });
});

describe('actors together', () => {
  it('ask and reply exactly once, wherever the process dies', async () => {
    await everyCrashPoint({ agents: [asker()] }, async (system) => {
      await system.send('a', 'k', { type: 'ask', data: { key: 'l', event: { type: 'ping' } } });
      await system.advance(HOUR);
      expect((await system.inspect('a', 'k'))?.context).toEqual({ log: ['pong'] });
    });
  });

  it('fail at the deadline when A asks B, which asks A', async () => {
    const { system, send, logged } = await start(asker());
    await send(
      'ask',
      { key: 'B', event: { type: 'ask', data: { key: 'A', event: { type: 'ping' }, timeoutMs: 2000 } } },
      'A',
    );
    await system.idle();
    await system.advance(1000);
    expect([await logged('A'), await logged('B')]).toEqual([['TIMEOUT'], ['pong']]);
  });

  it('tell an asker at once that its question failed', async () => {
    const { system } = await start(agentOf({ on: { question: { actions: fail } } }), { startTime: 0 });
    await expect(system.ask('a', 'k', { type: 'question' })).rejects.toThrow(/dead letter .*out of order/);
    expect(system.now()).toBe(0);
  });

  it('end a loop at the hop limit', async () => {
    const pass = tell(
      'a',
      ({ event }: Args) => event.data,
      ({ event }: Args) => ({ type: 'ball', data: event.data === 'k' ? 'l' : 'k' }),
    );
    const { system, send } = await start(agentOf({ on: { ball: { actions: pass } } }), { maxHops: 16 });
    await send('ball', 'l');
    await system.idle();
    expect(await system.deadLetters.list()).toMatchObject([
      { code: 'LIMIT_EXCEEDED', reason: expect.stringContaining('maxHops') },
    ]);
    expect((await system.stats()).processed).toBe(17);
  });
});

describe('a final state', () => {
  it('with `retainMs: 0` removes the actor with its timers, and its next event starts a new one', async () => {
    const states = {
      on: { on: { note: { actions: log() }, end: 'over' }, after: { 10: { actions: fail } } },
      over: { type: 'final' },
    };
    const { system, send, view, codes } = await start(
      agentOf({ initial: 'on', states }, { remember: true, retainMs: 0 }),
    );
    await Promise.all([send('note', 1), send('end')]);
    await system.advance(HOUR);
    expect([await view(), await codes()]).toEqual([undefined, []]);
    await Promise.all([send('note', 2), send('end'), send('note', 3)]);
    expect(await view()).toMatchObject({ context: { log: [3] }, recent: [{ data: 3 }] });
  });
});

describe('remember', () => {
  const recalling = (remember: number | boolean) =>
    agentOf(
      { on: { recall: { actions: log(() => recentEvents().map(({ data }) => data)) }, bad: { actions: fail } } },
      { remember },
    );

  it('keeps the latest events but no failed one, for the machine and for inspect, through a restart', async () => {
    const { system, send, view } = await start(recalling(3));
    await Promise.all([1, 2, 3, 4].map((data) => send('seen', data)).concat(send('bad', 5)));
    await system.restart();
    await send('recall', 6);
    expect(await view()).toMatchObject({
      context: { log: [[2, 3, 4]] },
      recent: [{ data: 3 }, { data: 4 }, { data: 6 }],
    });
  });

  it('keeps 100 when switched on, and the latest when a deploy changes the number', async () => {
    const { send, view, deploy } = await start(recalling(true));
    await Promise.all(Array.from({ length: 130 }, (_, index) => send('seen', index)));
    expect((await view())?.recent).toHaveLength(100);
    await deploy(recalling(2));
    await send('seen', 130);
    await deploy(recalling(4));
    await send('seen', 131);
    expect((await view())?.recent?.map(({ data }) => data)).toEqual([129, 130, 131]);
  });
});
