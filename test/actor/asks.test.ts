import { describe, expect, it } from 'vitest';
import { assign, createMachine, enqueueActions, spawnChild } from 'xstate';
import { z } from 'zod';
import { ask, asker, reply } from '../../src/index.js';
import { agentOf, codeOf, HOUR, heldTool, log, plainAgent, start } from './support.js';

async function desk(settings: object = {}) {
  const { tool, running } = heldTool();
  const answer = reply(({ event }: any) => event.output);
  const agent = agentOf(
    {
      initial: 'idle',
      on: { touch: {}, status: { actions: [log(), reply('up')] }, ring: { actions: reply('rung') } },
      states: {
        idle: { on: { lookup: 'first' } },
        first: { invoke: { src: tool, onDone: 'pause' } },
        pause: { after: { 0: 'second' } },
        second: { invoke: { src: tool, onDone: { target: 'idle', actions: answer } } },
      },
    },
    { events: { status: z.number().optional() }, ...settings },
  );
  const test = await start(agent);
  const askFor = (type: string, options: object = {}) => codeOf(test.system.ask('a', 'k', { type }, options));
  const finish = async (output: string) => {
    for (const step of [1, 2]) {
      await test.system.stats();
      running.shift()!.resolve(step === 2 ? output : undefined);
      await test.system.advance(1);
    }
  };
  return { ...test, askFor, finish };
}

describe('a reply', () => {
  it('goes to the ask that led to it, through calls and timers, whoever has asked since', async () => {
    const { askFor, finish } = await desk();
    const answers = Promise.all([askFor('lookup'), askFor('touch'), askFor('status')]);
    await finish("ana's record");
    expect(await answers).toEqual(["ana's record", 'TIMEOUT', 'up']);
  });

  it('goes to nobody else when that ask has timed out', async () => {
    const { system, askFor, finish } = await desk();
    expect(await askFor('lookup', { timeoutMs: 10 })).toBe('TIMEOUT');
    await system.advance(90_000);
    const bob = askFor('touch');
    await finish("ana's record");
    expect(await bob).toBe('TIMEOUT');
  });

  it('does not go to an ask that waits for its own call, from a turn that someone else set off', async () => {
    const { system, send, askFor, finish } = await desk();
    const ana = askFor('lookup');
    await system.stats();
    await send('status');
    await finish("ana's record");
    expect(await ana).toBe("ana's record");
  });

  it.each<[string, (tool: object) => object]>([
    ['call', (src) => ({ invoke: { src, onDone: 'paid' } })],
    ['timer', () => ({ after: { 1000: 'paid' } })],
  ])('of a child that a send spawned goes to nobody, while each ask waits for its own %s', async (_, paying) => {
    const { tool, running } = heldTool();
    const paid = { type: 'final', entry: reply(({ context }: any) => context.who) };
    const payment = createMachine({
      context: ({ input }: any) => input,
      initial: 'paying',
      states: { paying: paying(tool), paid },
    } as any);
    const pay = { actions: spawnChild('payment', { input: ({ event }: any) => ({ who: event.who }) }) };
    const { system, end, codes } = await start(plainAgent({ on: { pay } }, { actors: { payment } }));
    await system.send('a', 'k', { type: 'pay', who: 'Sam' });
    await system.advance(500);
    const answers = Promise.all(['Ann', 'Bob'].map((who) => system.ask('a', 'k', { type: 'pay', who })));
    await system.stats();
    for (const call of running) await end(call);
    expect([await answers, await codes()]).toEqual([['Ann', 'Bob'], []]);
  });

  it('does not go to an ask that was left unanswered, when someone else sends the same request', async () => {
    const { tool, running } = heldTool();
    const paying = { invoke: { src: tool, onDone: { target: 'idle', actions: reply('paid') }, onError: 'idle' } };
    const { system, send, end } = await start(
      agentOf({ initial: 'idle', states: { idle: { on: { buy: 'paying' } }, paying } }),
    );
    const ana = codeOf(system.ask('a', 'k', { type: 'buy' }));
    await send('buy');
    running[0]!.reject(new Error('declined'));
    await system.advance(0);
    await end(running[1]);
    expect(await ana).toBe('TIMEOUT');
  });

  it('goes to an ask whose call the turn stops', async () => {
    const busy = { invoke: { src: heldTool().tool }, on: { cancel: { target: 'idle', actions: reply('cancelled') } } };
    const { system, send } = await start(agentOf({ initial: 'idle', states: { idle: { on: { go: 'busy' } }, busy } }));
    const answer = system.ask('a', 'k', { type: 'go' });
    await system.stats();
    await send('cancel');
    expect(await answer).toBe('cancelled');
  });

  it('to the replay of an ask goes to no other ask, and is the answer to a repeat from then on', async () => {
    const on = { touch: {}, balance: { actions: reply(({ context }: any) => context.log) } };
    const { system } = await start(agentOf({ on }, { input: z.any() }));
    const ana = () => system.ask('a', 'k', { type: 'balance' }, { id: 'ana' });
    expect(await codeOf(ana())).toBe('NOT_STARTED');
    await system.start('a', 'k', { input: 1 });
    await expect(ana()).rejects.toThrow(/repeats the `id` of an earlier ask/);
    const bob = codeOf(system.ask('a', 'k', { type: 'touch' }));
    const [letter] = await system.deadLetters.list();
    expect(letter).not.toHaveProperty('replyTo');
    await system.deadLetters.replay(letter!.id);
    expect([await ana(), await bob]).toEqual([[], 'TIMEOUT']);
  });

  it('goes to the only open ask, also after a restart, and fails the turn if there are several', async () => {
    const { system, send, askFor } = await desk();
    const one = askFor('touch');
    await system.stats();
    await Promise.all([system.restart(), send('ring')]);
    expect(await one).toBe('rung');
    const several = Promise.all([askFor('touch'), askFor('touch')]);
    await send('ring');
    expect(await system.deadLetters.list()).toMatchObject([{ reason: expect.stringContaining('asker()') }]);
    expect(await several).toEqual(['TIMEOUT', 'TIMEOUT']);
  });

  it('goes to each ask that the context has kept', async () => {
    const on = {
      wait: { actions: assign({ log: ({ context }: any) => [...context.log, asker()] }) },
      open: {
        actions: enqueueActions(({ context, enqueue }: any) => {
          for (const [index, to] of context.log.entries()) enqueue(reply(index, { to }));
        }),
      },
    };
    const { system, send } = await start(agentOf({ on }));
    const answers = Promise.all([1, 2, 3].map(() => system.ask('a', 'k', { type: 'wait' })));
    await system.stats();
    await Promise.all([system.restart(), send('open')]);
    expect(await answers).toEqual([0, 1, 2]);
  });

  it('of a repeating timer answers later asks, once the one that began it has had its answer', async () => {
    const ticking = { on: { next: {} }, after: { 100: { target: 'ticking', reenter: true, actions: reply('tick') } } };
    const states = { off: { on: { begin: { target: 'ticking', actions: reply('begun') } } }, ticking };
    const { system } = await start(agentOf({ initial: 'off', states }));
    expect(await system.ask('a', 'k', { type: 'begin' })).toBe('begun');
    expect(await system.ask('a', 'k', { type: 'next' })).toBe('tick');
  });
});

describe('an ask that is sent again with its id', () => {
  it('gets the first answer, also after a long outage, and is applied once', async () => {
    const { system, logged } = await desk();
    const again = () => system.ask('a', 'k', { type: 'status', data: 1, id: 'q1' });
    expect(await Promise.all([again(), again()])).toEqual(['up', 'up']);
    await system.restart({ downtimeMs: 5 * HOUR });
    expect([await again(), await logged()]).toEqual(['up', [1]]);
  });

  it('gets the answer that comes after the first has timed out', async () => {
    const { askFor, finish } = await desk();
    expect(await askFor('lookup', { id: 'q1', timeoutMs: 10 })).toBe('TIMEOUT');
    const second = askFor('lookup', { id: 'q1' });
    await finish('found');
    expect([await second, await askFor('lookup', { id: 'q1' })]).toEqual(['found', 'found']);
  });

  it('gets the first refusal, and is told at once if the first was no ask', async () => {
    const { system, askFor } = await desk();
    expect([await askFor('odd', { id: 'q1' }), await askFor('odd', { id: 'q1' })]).toEqual([
      'NOT_HANDLED',
      'NOT_HANDLED',
    ]);
    await system.send('a', 'k', { type: 'status' }, { id: 'q2' });
    expect(await askFor('status', { id: 'q2' })).toBe('CONFLICT');
  });
});

describe('an ask that can get no reply', () => {
  it('rejects at once, with the cause', async () => {
    const { system, askFor } = await desk();
    const before = system.now();
    expect(await askFor('odd')).toBe('NOT_HANDLED');
    expect(await codeOf(system.ask('a', 'k', { type: 'status', data: 'x' }))).toBe('INVALID_DATA');
    expect(system.now()).toBe(before);
  });

  it('rejects when a full mailbox drops it', async () => {
    const { send, askFor } = await desk({ mailbox: { size: 1, overflow: 'drop-oldest' } });
    await send('lookup');
    const dropped = askFor('lookup');
    await send('lookup');
    expect(await dropped).toBe('BUSY');
  });

  it("reaches an actor's onError at once", async () => {
    const invoke = {
      src: ask,
      input: { agent: 'b', key: 'k', event: { type: 'odd' } },
      onError: { actions: log(({ event }) => event.error.code) },
    };
    const { system, logged } = await start([agentOf({ invoke }), agentOf({}, { name: 'b' })]);
    await system.start('a', 'k');
    expect(await logged()).toEqual(['NOT_HANDLED']);
  });
});

it('says that an ask which is aborted after it was accepted may have taken effect', async () => {
  const { system } = await desk();
  const abort = new AbortController();
  const asked = system.ask('a', 'k', { type: 'lookup' }, { signal: abort.signal }).catch((error) => error);
  await system.stats();
  abort.abort('left');
  expect(await asked).toMatchObject({ code: 'OUTCOME_UNKNOWN', cause: 'left' });
  await expect(system.ask('a', 'k', { type: 'status' }, { signal: abort.signal })).rejects.toBe('left');
});
