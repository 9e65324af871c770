// @module-tag isolated
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { assign, createMachine, enqueueActions, fromTransition, raise, sendParent, sendTo, spawnChild } from 'xstate';
import { createChart } from '../../src/statechart/create-chart.js';
import { MAX_CACHE_ENTRIES, MAX_CHILDREN, MAX_DEPTH } from '../../src/statechart/limits.js';
import { actorOf, PATHS, thrownBy } from './harness.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

function heapBytes(): number {
  collectGarbage();
  return process.memoryUsage().heapUsed;
}

describe.each(PATHS)('on the %s path', (path) => {
  const go = { type: 'go' };

  it.each<[string, object, string]>([
    ['`always` transitions', { a: { on: { go: 'b' } }, b: { always: 'c' }, c: { always: 'b' } }, '10000 steps of "go"'],
    ['raised events', { a: { on: { go: { actions: raise(go) } } } }, '10000 steps of "go"'],
    ['sends to itself', { a: { on: { go: { actions: sendTo('#_internal', go) } } } }, 'more than 100000 events'],
  ])('ends an endless loop of %s', (_name, states, fragment) => {
    const { send } = actorOf(path, { initial: 'a', states });
    expect(thrownBy(() => send('go'))).toMatchObject({
      code: 'LIMIT_EXCEEDED',
      message: expect.stringContaining(fragment),
    });
  });

  const exceeded = (fragment: string) => ({ code: 'LIMIT_EXCEEDED', message: expect.stringContaining(fragment) });
  const forgiving = { 'xstate.error.*': {} };

  it('ends an endless exchange between a parent and its child', () => {
    const echo = createMachine({ on: { go: { actions: sendParent(go) } } });
    const on = { ...forgiving, go: { actions: sendTo('echo', go) } };
    const { send } = actorOf(path, { invoke: { id: 'echo', src: echo }, on });
    expect(thrownBy(() => send('go'))).toMatchObject(exceeded('more than 100000 events'));
  });

  it("fails the turn for a child's endless loop, which no `onError` can take", () => {
    const spinning = createMachine({ initial: 'a', states: { a: { always: 'b' }, b: { always: 'a' } } });
    const { send } = actorOf(path, { on: { ...forgiving, go: { actions: spawnChild(spinning) } } });
    expect(thrownBy(() => send('go'))).toMatchObject(exceeded('did not come to rest'));
  });

  it('lets a machine nest itself up to the limit, and no deeper', () => {
    const nest = enqueueActions(({ context, enqueue }: any) => {
      if (context.left > 0) enqueue.spawnChild('doll', { id: 'inner', input: context.left - 1 });
    });
    const doll = createMachine({ context: ({ input }) => ({ left: input }), entry: nest, on: forgiving });
    doll.implementations.actors.doll = doll;
    const nested = (depth: number) => actorOf(path, { invoke: { src: doll, input: depth - 1 }, on: forgiving });
    expect(nested(MAX_DEPTH).state.tree!.members.size).toBe(64);
    expect(thrownBy(() => nested(MAX_DEPTH + 1))).toMatchObject(exceeded('"doll" would be nested more than 64 deep'));
  });

  it('lets an actor have children up to the limit, and no more', () => {
    const hire = assign(({ event, spawn }: any) => {
      for (let index = 0; index < event.count; index++) spawn('hand');
      return {};
    });
    const actors = { hand: fromTransition((state) => state, 0) };
    const { send } = actorOf(path, { on: { hire: { actions: hire } } }, { actors });
    send('hire', { count: MAX_CHILDREN });
    expect(thrownBy(() => send('hire', { count: 1 }))).toMatchObject(exceeded('more than 10000 children'));
  });

  it("lets a machine's own `maxIterations` replace the limit", () => {
    const always = {
      guard: ({ context }: any) => context.n < 10_500,
      actions: assign({ n: ({ context }) => context.n + 1 }),
    };
    const counting = { context: { n: 0 }, always };
    expect(() => actorOf(path, counting)).toThrow('did not come to rest within 10000 steps');
    expect(actorOf(path, { ...counting, options: { maxIterations: 11_000 } }).state.context).toEqual({ n: 10_500 });
  });

  it('does not grow with the number of event types it has seen', () => {
    const seen = { actions: assign({ last: ({ event }) => event.type }), guard: ({ event }: any) => event.type !== '' };
    const { send, state } = actorOf(path, { on: { 'sensor.*': seen } });
    const typeOf = (index: number) => `${index % 2 ? 'sensor' : 'other'}.${Buffer.alloc(200, `${index}-`)}`;
    const before = heapBytes();
    for (let index = 0; index < 30_000; index++) send(typeOf(index));
    // Keeping them would take over 6 MB.
    expect(heapBytes() - before).toBeLessThan(2_000_000);
    expect(state.context).toEqual({ last: typeOf(29_999) });
  });
});

it("leaves the user's machine without a limit", () => {
  const machine = createMachine({});
  createChart(machine, { agent: 'door' });
  expect(machine.options?.maxIterations).toBe(Number.POSITIVE_INFINITY);
});

it('forgets its tables when they are full, and goes on with the positions that actors hold', () => {
  const size = Math.ceil(Math.sqrt(MAX_CACHE_ENTRIES)) + 1;
  const numbers = Array.from({ length: size }, (_, index) => index);
  const ring = numbers.map((index) => [`s${index}`, { on: { next: `s${(index + 1) % size}`, [`e${index}`]: {} } }]);
  const { chart, state, send, effects } = actorOf('compiled', { initial: 's0', states: Object.fromEntries(ring) });
  const resting = { ...state };

  let taken = 0;
  for (let lap = 0; lap < size; lap++) {
    for (const index of numbers) if (send(`e${index}`)) taken++;
    send('next');
  }
  expect([taken, state.position.value]).toEqual([size, 's0']);
  expect(state.position).not.toBe(resting.position);
  chart.step(resting, { type: 'next' }, effects);
  expect(resting.position).toBe(chart.root.restore({ value: 's1' }));
});
