import { describe, expect, it } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { defineTool, reply } from '../../src/index.js';
import { everyCrashPoint } from '../../src/testing/index.js';
import { codeOf, DAY, HOUR, plainAgent, start } from './support.js';

const charge = defineTool({ name: 'charge', input: z.any(), idempotent: true, run: () => 'receipt' });
const order = (settings: object = {}) =>
  plainAgent(
    {
      initial: 'new',
      context: { receipt: '' },
      on: { hold: {}, status: { actions: reply('open') } },
      states: {
        new: { on: { placed: 'charging' } },
        charging: {
          invoke: {
            src: charge,
            onDone: { target: 'paid', actions: assign({ receipt: ({ event }: any) => event.output }) },
          },
        },
        paid: { type: 'final', tags: 'closed' },
      },
      output: ({ context, self }: any) => ({ ...context, order: self.id, at: new Date(0) }),
    },
    {},
    settings,
  );
const OUTPUT = { receipt: 'receipt', order: 'k', at: new Date(0) };

describe('a finished actor', () => {
  it('is charged once for a double click or a late event, and gives its output', async () => {
    const { system, send, codes, view } = await start(order());
    await Promise.all([send('placed'), send('placed')]);
    await system.restart({ downtimeMs: DAY });
    await send('placed');
    expect([system.calls.length, await codes()]).toEqual([1, ['ACTOR_FINISHED', 'ACTOR_FINISHED']]);
    expect(await view()).toMatchObject({ status: 'done', value: 'paid', tags: ['closed'], output: OUTPUT });
    expect(await system.result('a', 'k')).toEqual(OUTPUT);
    expect(await system.actors()).toMatchObject([{ key: 'k', status: 'done' }]);
  });

  it('goes after retainMs, and frees its key', async () => {
    const { system, send, view } = await start(order());
    await send('placed');
    await system.advance(30 * DAY - 1);
    expect((await view())?.status).toBe('done');
    await system.advance(1);
    expect([await system.actors(), await view(), await codeOf(system.result('a', 'k'))]).toEqual([
      [],
      undefined,
      'NOT_FOUND',
    ]);
    await send('placed');
    expect(system.calls).toHaveLength(2);
  });

  it('is removed from the store with no further event, by the retainMs of the present code', async () => {
    const { system, send, deploy } = await start(order({ retainMs: Infinity }), { partitions: 1 });
    await Promise.all(Array.from({ length: 30 }, (_, n) => send('placed', undefined, `k${n}`)));
    await system.advance(100 * DAY);
    expect(await system.actors()).toHaveLength(30);
    await deploy(order({ retainMs: 101 * DAY }));
    await system.advance(DAY + HOUR);
    // Code that keeps them for ever would show any that is still stored.
    await deploy(order({ retainMs: Infinity }));
    expect(await system.actors()).toEqual([]);
  });

  it('stays as it is under code that no longer has its state', async () => {
    const { system, send, deploy, view } = await start(order());
    await send('placed');
    await deploy(plainAgent({ initial: 'other', states: { other: {} } }));
    expect([(await view())?.status, await system.result('a', 'k')]).toEqual(['done', OUTPUT]);
  });

  it('ends the asks that it has not answered', async () => {
    const { system, send } = await start(order());
    const asked = codeOf(system.ask('a', 'k', { type: 'hold' }));
    await send('placed');
    expect([await asked, await codeOf(system.ask('a', 'k', { type: 'status' }))]).toEqual([
      'ACTOR_FINISHED',
      'ACTOR_FINISHED',
    ]);
  });
});

describe('result', () => {
  it.each([{}, { retainMs: 0 }])('waits for the actor to finish, with %o', async (settings) => {
    const { system, send } = await start(order(settings));
    await system.start('a', 'k');
    const results = Promise.all([system.result('a', 'k'), system.result('a', 'k')]);
    await send('placed');
    expect(await results).toEqual([OUTPUT, OUTPUT]);
  });

  it('ends at its timeout, on its signal, and for an actor that never started', async () => {
    const { system } = await start(order());
    await system.start('a', 'k');
    const abort = new AbortController();
    const aborted = system.result('a', 'k', { signal: abort.signal }).catch((reason) => reason);
    abort.abort('enough');
    expect(await aborted).toBe('enough');
    const before = system.now();
    expect(await codeOf(system.result('a', 'k', { timeoutMs: 40 * DAY }))).toBe('TIMEOUT');
    expect(system.now() - before).toBe(40 * DAY);
    expect(await codeOf(system.result('a', 'nobody'))).toBe('NOT_FOUND');
    expect(await codeOf(system.result('b', 'k'))).toBe('UNKNOWN_AGENT');
  });

  it('comes wherever the process dies', async () => {
    await everyCrashPoint({ agents: [order()], policy: () => ({ effect: 'allow' }) }, async (system: any) => {
      await system.start('a', 'k');
      const result = system.result('a', 'k');
      await system.send('a', 'k', { type: 'placed' });
      expect(await result).toEqual(OUTPUT);
    });
  });
});
