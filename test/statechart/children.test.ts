import { describe, expect, it } from 'vitest';
import {
  assign,
  createMachine,
  enqueueActions,
  fromCallback,
  fromEventObservable,
  fromObservable,
  fromPromise,
  fromTransition,
  log,
  sendParent,
  sendTo,
  spawnChild,
  stopChild,
} from 'xstate';
import { actorOf, PATHS } from './harness.js';

const never = (): any => {
  throw new Error('this must not be started');
};
const tool = fromPromise(never);
const ping = { type: 'ping' };

describe.each(PATHS)('on the %s path', (path) => {
  it.each([
    ['a callback', fromCallback(never)],
    ['an observable', fromObservable(never)],
    ['an event observable', fromEventObservable(never)],
  ])('makes %s a call that lasts, which gets events and stops with its state', (_name, poll) => {
    const a = { invoke: { id: 'p', src: 'poll', input: 1 }, on: { ping: { actions: sendTo('p', ping) }, next: 'b' } };
    const { chart, send, seen } = actorOf(path, { initial: 'a', states: { a, b: {} } }, { actors: { poll } });
    send('ping');
    send('next');
    expect(chart.calls[0]!.logic.kind).toBe('lasting');
    expect(seen).toEqual([
      ['start', 'p', 'poll', 1],
      ['send', 'p', ping],
      ['stop', 'p'],
    ]);
  });

  it('gives `onSnapshot` each value of an observable', () => {
    const onSnapshot = { actions: log(({ event }: any) => event.snapshot.context) };
    const { chart, state, effects, seen, child } = actorOf(path, {
      invoke: { id: 'p', src: fromObservable(never), onSnapshot },
    });
    chart.settle(state, child('p').number, { context: 21 }, effects);
    expect(seen.slice(1).flat()).toEqual(['log', undefined, 'log', 21]);
  });

  it('runs a transition actor in the turn', () => {
    const src = fromTransition((count: number) => count + 1, 0);
    const { send, seen, child } = actorOf(path, {
      invoke: { id: 'c', src },
      on: { go: { actions: sendTo('c', ping) } },
    });
    send('go');
    expect([child('c').snapshot.context, seen]).toEqual([1, []]);
  });

  it('runs a child machine in the turn, from its input to its output', () => {
    const doubler = createMachine({
      context: ({ input }) => ({ n: input as number }),
      initial: 'a',
      states: { a: { on: { ping: { target: 'b', actions: sendParent({ type: 'pong' }) } } }, b: { type: 'final' } },
      output: ({ context }) => context.n * 2,
    });
    const note = { actions: log(({ event }: any) => event.output ?? event.type) };
    const invoke = { id: 'd', src: doubler, input: 21, onDone: note };
    const { chart, send, seen } = actorOf(path, { invoke, on: { go: { actions: sendTo('d', ping) }, pong: note } });
    send('go');
    expect([chart.path, ...seen.flat()]).toEqual([path, 'log', 'pong', 'log', 42]);
  });

  it.each<[string, object]>([
    ['`spawnChild`', { entry: spawnChild('tool', { id: 'x' }) }],
    ['`spawnChild` of an object', { entry: spawnChild(tool, { id: 'x' }) }],
    ['`enqueue.spawnChild`', { entry: enqueueActions(({ enqueue }) => enqueue.spawnChild('tool', { id: 'x' })) }],
    ['`assign`', { entry: assign({ child: ({ spawn }) => spawn('tool', { id: 'x' }) }) }],
    ['the context function', { context: ({ spawn }: any) => ({ child: spawn(tool, { id: 'x' }) }) }],
  ])('starts a call by %s, and stops it by `stopChild`', (_name, config) => {
    const { send, seen } = actorOf(path, { ...config, on: { go: { actions: stopChild('x') } } }, { actors: { tool } });
    send('go');
    expect(seen).toEqual([
      ['start', 'x', 'tool', undefined],
      ['stop', 'x'],
    ]);
  });

  it('finds a child by its `systemId`', () => {
    const invoke = { id: 'p', src: fromCallback(never), systemId: 'pump' };
    const go = { actions: ({ system }: any) => system.get('pump').send(ping) };
    const { send, seen } = actorOf(path, { invoke, on: { go } });
    send('go');
    expect(seen.at(-1)).toEqual(['send', 'p', ping]);
  });

  it('shows a child whose initial transition threw in its initial state, with its first context', () => {
    const src = createMachine({ context: { n: 1 }, initial: 'a', states: { a: { entry: assign(never) } } });
    const look = ({ self }: any) => {
      const snapshot = self.getSnapshot().children.c.getSnapshot();
      return [snapshot.status, snapshot.matches('a'), snapshot.context];
    };
    const { seen } = actorOf(path, { invoke: { id: 'c', src, onError: { actions: log(look) } } });
    expect(seen).toEqual([['log', ['error', true, { n: 1 }]]]);
  });
});
