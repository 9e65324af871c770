import { ask, defineAgent, defineTool, reply, tell } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { describe, expect, it } from 'vitest';
import { assign, emit, setup } from 'xstate';
import { z } from 'zod';
import { allow, start, unlockWith } from './support.js';

describe('context.send', () => {
  async function startWith(run: (context: any) => unknown, options: object = {}) {
    const work = defineTool({ name: 'work', input: z.undefined(), run: (_, context) => run(context) });
    const note = assign({
      seen: ({ context, event }: any) => [...context.seen, event.data?.n ?? event.n ?? event.error?.message ?? 'done'],
    });
    const machine = setup({ actors: { work } }).createMachine({
      context: { seen: [] },
      on: { step: { actions: note } },
      invoke: { src: 'work', onDone: { actions: note }, onError: { actions: note } },
    } as any);
    const agents = [defineAgent({ name: 'a', machine, events: { step: z.object({ n: z.number() }) }, ...options })];
    const system = await createTestSystem({ agents, policy: allow });
    await system.start('a', 'k');
    return { system, seen: async () => ((await system.inspect('a', 'k'))!.context as any).seen };
  }

  it.each([
    [{}, (n: number) => ({ type: 'step', data: { n } })],
    [{ plain: true }, (n: number) => ({ type: 'step', n })],
  ])('gives the actor (%j) the events in order, before the result, and none after it', async (options, step) => {
    let send: any;
    const { system, seen } = await startWith(async (context) => {
      ({ send } = context);
      send(step(1));
      await null;
      send(step(2));
    }, options);
    send(step(3));
    await system.idle();
    expect([await seen(), await system.stats()]).toMatchObject([[1, 2, 'done'], { accepted: 3, processed: 3 }]);
  });

  it("makes a dead letter of data that the agent's schema refuses", async () => {
    const { system, seen } = await startWith(({ send }) => send({ type: 'step', data: { n: 'one' } }));
    expect([await seen(), await system.deadLetters.list()]).toMatchObject([['done'], [{ code: 'INVALID_DATA' }]]);
  });

  it("fails the call if the event is malformed, or one of the runtime's own", async () => {
    const { seen } = await startWith(({ send }) => send({ type: 'xstate.done.actor.0.(machine)' }));
    expect(await seen()).toEqual([expect.stringContaining('only the runtime')]);
  });
});

it('publishes progress for those who listen, and stores none', async () => {
  const { go, system, trail } = await start(
    unlockWith({ run: (_: unknown, { progress }: any) => progress({ part: 0.5 }) }),
  );
  const heard: unknown[] = [];
  system.subscribe('callboard.call.progress', (event) => heard.push(event));
  await go();
  expect(heard).toMatchObject([{ subject: 'door/k', data: { tool: 'unlock', key: 'k', progress: { part: 0.5 } } }]);
  expect(await trail()).toHaveLength(3);
});

it('keeps the signal in a copy of the context', async () => {
  let copy: any;
  const { go, system } = await start(
    unlockWith({
      run: (_: unknown, context: any) =>
        new Promise(() => {
          copy = { ...context };
        }),
    }),
  );
  await go();
  await system.send('door', 'k', { type: 'alarm' });
  expect(copy.signal.aborted).toBe(true);
});

describe('the caller', () => {
  it('is the one whose event led to the call, also when that waited through a restart', async () => {
    const callers: unknown[] = [];
    const policy = ({ caller, approval }: any) =>
      callers.push(caller) && { effect: approval ? 'allow' : 'require_approval' };
    const { system, decide } = await start(unlockWith(), { policy });
    for (const caller of ['ana', 'bob', undefined])
      await system.send('door', 'k', { type: 'go', data: { door: '7' } }, { caller });
    await system.restart();
    expect(await system.approvals.list()).toMatchObject([{ caller: 'ana' }]);
    for (const _ of [1, 2, 3]) await decide(true);
    expect(system.calls.map(({ caller }) => caller)).toEqual(['ana', 'bob', undefined]);
    expect(callers).toEqual(['ana', 'ana', 'bob', 'bob', undefined, undefined]);
    expect((await system.audit.list({ limit: 5 })).map(({ caller }) => caller)).toEqual(Array(5).fill('ana'));
  });

  it("follows a result, a timer, a tell and an emit, and an ask's reply does not bring the replier's", async () => {
    const act = defineTool({ name: 'act', input: z.string(), run() {} });
    const calling = (input: string, onDone: string) => ({ invoke: { src: 'act', input, onDone } });
    const base = setup({ actors: { act, ask } });
    const first = base.createMachine({
      initial: 'idle',
      states: {
        idle: { on: { go: 'one' } },
        one: calling('first', 'two'),
        two: calling('result', 'nap'),
        nap: { after: { 1000: 'three' } },
        three: calling('timer', 'asking'),
        asking: {
          entry: [
            tell('other', 'told', { type: 'go', data: 'tell' }),
            emit({ type: 'go', topic: 'news', subject: 'heard', data: 'emit' }),
          ],
          invoke: { src: 'ask', input: { agent: 'other', key: 'desk', event: { type: 'question' } }, onDone: 'four' },
        },
        four: calling('reply', 'idle'),
      },
    } as any);
    const other = base.createMachine({
      initial: 'idle',
      states: {
        idle: { on: { go: 'acting', question: { actions() {} }, answer: { actions: reply(1) } } },
        acting: { invoke: { src: 'act', input: ({ event }: any) => event.data, onDone: 'idle' } },
      },
    } as any);
    const agents = [
      defineAgent({ name: 'first', machine: first }),
      defineAgent({ name: 'other', subscribe: ['news'], machine: other }),
    ];
    const system = await createTestSystem({ agents, policy: allow });
    await system.send('first', 'k', { type: 'go' }, { caller: 'ana' });
    await system.advance(1000);
    await system.send('other', 'desk', { type: 'answer' }, { caller: 'bob' });
    expect(system.calls.map(({ input, caller }) => `${input} ${caller}`).sort()).toEqual(
      ['emit', 'first', 'reply', 'result', 'tell', 'timer'].map((way) => `${way} ana`),
    );
  });
});
