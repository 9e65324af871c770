import { describe, expect, it } from 'vitest';
import { assign, createMachine, emit } from 'xstate';
import { z } from 'zod';
import { ask, defineAgent, envelope, reply, startActor, tell } from '../../src/index.js';
import { agentOf, codeOf, fail, heldTool, log, plainAgent, start } from './support.js';

const input = z.object({ amount: z.number(), note: z.string().default('none') });
const payment = (settings: object = {}, more: object = {}) =>
  plainAgent(
    {
      context: ({ input, self }: any) => ({ amount: input.amount, note: input.note, id: self.id, log: [] }),
      on: { '*': { actions: log(({ event }) => event) }, bad: { actions: fail } },
      ...more,
    },
    {},
    settings,
  );

describe('start', () => {
  it('gives the machine its input, as the schema makes it, and its key as self.id', async () => {
    const { system, view } = await start(payment({ input }));
    await system.start('a', 'k', { input: { amount: 25 } });
    expect((await view())?.context).toEqual({ amount: 25, note: 'none', id: 'k', log: [] });
  });

  it('does nothing with `{ key }` for an actor that an event has started', async () => {
    const { system, send } = await start(agentOf({}));
    await send('anything');
    const codes = ['k', 'other'].map((key) => codeOf(system.start('a', 'k', { input: { key } })));
    expect(await Promise.all(codes)).toEqual([undefined, 'CONFLICT']);
  });

  it('does nothing with equal input, and is a conflict with other input', async () => {
    const { system, codes, view } = await start(payment());
    await Promise.all([1, 2].map(() => system.start('a', 'k', { input: { amount: 25, note: 'x' } })));
    await system.restart();
    await system.start('a', 'k', { input: { note: 'x', amount: 25 } });
    expect(await codeOf(system.start('a', 'k', { input: { amount: 26, note: 'x' } }))).toBe('CONFLICT');
    expect([(await view())?.context.amount, await codes()]).toEqual([25, []]);
  });

  it('rejects bad input by its field, and starts nothing', async () => {
    const { system, view } = await start(payment({ input }));
    await expect(system.start('a', 'k', { input: { amount: '25' } })).rejects.toMatchObject({
      code: 'INVALID_DATA',
      message: expect.stringContaining('input.amount'),
    });
    expect(await view()).toBeUndefined();
  });

  it.each([{ input }, {}])('is needed by a machine that reads its input, with %o', async (settings) => {
    const { system, send, view } = await start(payment(settings));
    await send('early');
    expect([await view(), await codeOf(system.start('a', 'k'))]).toEqual([undefined, 'INVALID_DATA']);
    const [letter] = await system.deadLetters.list();
    expect(letter).toMatchObject({ code: 'NOT_STARTED', event: { type: 'early' } });
    await system.start('a', 'k', { input: { amount: 1 } });
    await system.deadLetters.replay(letter!.id);
    expect((await view())?.context.log).toMatchObject([{ type: 'early' }]);
  });

  it('is not needed by a machine that has defaults for its input', async () => {
    const { send, view } = await start(
      plainAgent({ context: ({ input }: any) => ({ size: input?.size, key: input?.key }) }),
    );
    await send('any');
    expect((await view())?.context).toEqual({ size: undefined, key: 'k' });
  });

  it('cannot be forged by an event', async () => {
    const { system, codes, view } = await start(payment({ input, subscribe: ['pay'] }));
    await system.send('a', 'k', { type: 'xstate.init', amount: 1 });
    await system.publish('pay', { type: 'xstate.init', subject: 'k', data: { amount: 1 } });
    expect([await view(), await codes()]).toEqual([undefined, ['INVALID_EVENT', 'INVALID_EVENT']]);
  });

  it('keeps the input for the strategy restart, and for a context field that a deploy adds', async () => {
    const settings = { input, supervision: { strategy: 'restart' } };
    const { system, send, view, deploy } = await start(payment(settings));
    await system.start('a', 'k', { input: { amount: 25 } });
    await send('one');
    await send('bad');
    await deploy(payment(settings, { context: ({ input }: any) => ({ cents: input.amount * 100 }) }));
    expect((await view())?.context).toMatchObject({ amount: 25, cents: 2500, log: [] });
  });
});

describe('startOn', () => {
  it('starts an actor with the data of a listed event, which the machine then takes', async () => {
    const { system, codes, view } = await start(payment({ input, startOn: ['placed'], subscribe: ['orders'] }));
    await system.publish('orders', { type: 'shipped', subject: 'k' });
    await system.publish('orders', { type: 'placed', subject: 'k', data: { amount: 'x' } });
    await system.publish('orders', { type: 'placed', subject: 'k', data: { amount: 5 } });
    expect(await codes()).toEqual(['NOT_STARTED', 'INVALID_DATA']);
    expect((await view())?.context).toMatchObject({ amount: 5, log: [{ type: 'placed', amount: 5 }] });
  });

  it('lets an ask that starts the actor be answered by what it began', async () => {
    const { tool, running } = heldTool();
    const invoke = { src: tool, onDone: { actions: reply(({ event }: any) => event.output) } };
    const { system } = await start(plainAgent({ invoke }, {}, { startOn: ['placed'] }));
    const asked = system.ask('a', 'k', { type: 'placed' });
    await system.stats();
    running[0]!.resolve('charged');
    expect(await asked).toBe('charged');
  });
});

it('postpones the event that starts an actor whose initial state waits', async () => {
  const { tool, running } = heldTool();
  const states = { loading: { invoke: { src: tool, onDone: 'idle' } }, idle: { on: { add: { actions: log() } } } };
  const { send, logged, end } = await start(agentOf({ initial: 'loading', states }));
  await send('add', 1);
  await end(running[0]);
  expect(await logged()).toEqual([1]);
});

it('starts another actor with startActor, and makes a dead letter of a conflict', async () => {
  const go = { actions: startActor('a', 'k', ({ event }: any) => ({ amount: event.data })) };
  const { system, view, codes } = await start([payment({ input }), agentOf({ on: { go } }, { name: 'b' })]);
  for (const data of [7, 7, 8]) await system.send('b', 'x', { type: 'go', data });
  expect([(await view())?.context.amount, await codes()]).toEqual([7, ['CONFLICT']]);
});

describe('a plain agent', () => {
  const weighed = { type: 'weighed', parcelId: 'p1', kilos: 2.5, id: 7, data: [1], time: 'noon', at: new Date(1) };
  const keeping = (settings: object = {}) =>
    plainAgent(
      {
        context: { log: [] },
        on: {
          '*': { actions: [log(({ event }) => event), reply(() => envelope()?.id)] },
          shout: { actions: emit({ type: 'shouted', parcelId: 'p1', id: 3, topic: 'x' }) },
        },
      },
      {},
      settings,
    );

  it('gets every field as payload, so that a repeated `id` is no repeat', async () => {
    const { system, logged } = await start(keeping());
    await system.send('a', 'k', weighed);
    expect(await system.ask('a', 'k', weighed, { id: 'once' })).toBe('once');
    await system.send('a', 'k', weighed, { id: 'once' });
    expect(await logged()).toEqual([weighed, weighed]);
  });

  it('emits its fields as data, and gets the data of what is published', async () => {
    const { system, send, logged } = await start(keeping({ subscribe: ['shouted'] }));
    await send('shout');
    await system.publish('shouted', { type: 'text', subject: 'k', data: 'hello' });
    expect(system.emitted).toMatchObject([{ subject: 'k', data: { parcelId: 'p1', id: 3, topic: 'x' } }]);
    expect(await logged()).toEqual([
      { type: 'shouted', parcelId: 'p1', id: 3, topic: 'x' },
      { type: 'text', data: 'hello' },
    ]);
  });

  it('checks fields with the schemas, and gives them to its key function', async () => {
    const events = { weighed: z.object({ parcelId: z.string() }), tick: z.object({}) };
    const { system, codes, logged } = await start(
      keeping({ events, subscribe: ['p'], key: (event: any) => event.parcelId }),
    );
    await system.publish('p', { type: 'weighed', data: { parcelId: 'k' } });
    await system.send('a', 'k', { type: 'tick' });
    await system.send('a', 'k', { type: 'weighed', parcelId: 1 });
    expect([await logged(), await codes()]).toEqual([
      [{ type: 'weighed', parcelId: 'k' }, { type: 'tick' }],
      ['INVALID_DATA'],
    ]);
  });

  it('tells and asks agents of either kind', async () => {
    const machine = createMachine({
      context: { answer: undefined },
      entry: [tell('a', 'k', { type: 'one', kilos: 1.5 }), tell('c', 'k', { type: 'two', kilos: 2.5 })],
      invoke: {
        src: ask,
        input: { agent: 'c', key: 'k', event: { type: 'three', data: 3 } },
        onDone: { actions: assign({ answer: ({ event }: any) => event.output }) },
      },
    });
    const enveloped = agentOf({ on: { '*': { actions: [log(), reply('heard')] } } }, { name: 'c' });
    const { system, logged } = await start([keeping(), enveloped, defineAgent({ name: 'b', plain: true, machine })]);
    await system.start('b', 'k');
    expect(await logged()).toEqual([{ type: 'one', kilos: 1.5 }]);
    expect((await system.inspect('c', 'k'))?.context.log).toEqual([3, { kilos: 2.5 }]);
    expect((await system.inspect('b', 'k'))?.context.answer).toBe('heard');
  });
});

it('refuses a payload beside the type for an agent that is not plain, naming `data` and `plain`', async () => {
  const on = {
    shout: { actions: emit({ type: 'weighed', parcelId: 'p1' }) },
    pass: { actions: tell('a', 'j', { type: 'weighed', kilos: 2.5 }) },
  };
  const { system, send } = await start(agentOf({ on }));
  const advice = /`data`.*`plain: true`/;
  await expect(system.send('a', 'k', { type: 'weighed', parcelId: 'p1', kilos: 2.5 })).rejects.toThrow(advice);
  await expect(system.publish('p', { type: 'weighed', kilos: 2.5 })).rejects.toThrow(advice);
  await send('shout');
  await send('pass');
  expect(await system.deadLetters.list()).toMatchObject([1, 2].map(() => ({ reason: expect.stringMatching(advice) })));
});

it('counts and logs a publish that nobody hears', async () => {
  const warned: unknown[] = [];
  const logger = { debug() {}, info() {}, error() {}, warn: (fields: object) => warned.push(fields) };
  const { system } = await start(agentOf({}, { subscribe: ['doors.>'] }), { logger });
  system.subscribe('watched', () => {});
  for (const subject of ['doors.front', 'watched', 'door.front'])
    await system.publish(subject, { type: 'x', subject: 'k' });
  expect([(await system.stats()).unheard, warned]).toEqual([1, [{ subject: 'door.front' }]]);
});

it('takes input as equal if the schema makes the same of it, or if it only adds an undefined field', async () => {
  const schema = z.object({ n: z.number(), currency: z.string().default('EUR'), note: z.string().optional() });
  const { system } = await start(agentOf({}, { input: schema }));
  const inputs = [{ n: 1 }, { n: 1, currency: 'EUR' }, { n: 1, note: undefined }, { n: 1, currency: 'USD' }];
  const codes = [];
  for (const input of inputs) codes.push(await codeOf(system.start('a', 'k', { input })));
  expect(codes).toEqual([undefined, undefined, undefined, 'CONFLICT']);
});

it('gives a plain machine the fields beside `type` of a published event that has no data', async () => {
  const pay = { actions: assign({ log: ({ event }: any) => [event] }) };
  const { system, logged } = await start(plainAgent({ on: { pay } }, {}, { subscribe: ['pay'] }));
  await system.publish('pay', { type: 'pay', subject: 'k', amount: 25 });
  expect(await logged()).toEqual([{ type: 'pay', amount: 25 }]);
});
