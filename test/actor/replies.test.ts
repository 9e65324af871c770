import { describe, expect, it } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { ask, reply, startActor, tell } from '../../src/index.js';
import { plainAgent, start } from './support.js';

const stock = plainAgent(
  {
    context: ({ input }: any) => ({ left: input.left }),
    on: {
      take: { actions: assign({ left: ({ context }) => context.left - 1 }) },
      count: { actions: reply(({ context }: any) => ({ left: context.left })) },
    },
  },
  {},
  { name: 'stock', replies: { count: z.object({ left: z.number(), unit: z.string().default('box') }) } },
);

describe('an agent in place of its name', () => {
  it.each([undefined, 'reference'])('is started, told and asked (path: %s)', async (path) => {
    const invoke = {
      src: 'count',
      input: { key: 'tea', event: { type: 'count' } },
      onDone: { actions: assign(({ event }) => event.output) },
    };
    const entry = [startActor(stock, 'tea', { left: 3 }), tell(() => stock, 'tea', { type: 'take' })];
    const shop = plainAgent(
      { context: {}, initial: 'idle', states: { idle: { on: { go: 'asking' } }, asking: { entry, invoke } } },
      { actors: { count: ask(stock, 'count') } },
      { path },
    );
    const { system, view } = await start([shop, stock]);
    await system.send('a', 'k', { type: 'go' });
    expect((await view())?.context).toEqual({ left: 2, unit: 'box' });
  });
});

it('fails a turn whose reply does not match its schema, and tells the asker why', async () => {
  const { system } = await start(stock);
  await system.start('stock', 'tea', { input: { left: 'many' } });
  await expect(system.ask('stock', 'tea', { type: 'count' })).rejects.toThrow(
    /the reply to "count" does not match its schema: reply\.left/,
  );
});
