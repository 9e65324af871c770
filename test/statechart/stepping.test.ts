import { describe, expect, it } from 'vitest';
import { assign, emit, enqueueActions, fromPromise, log, raise, sendTo } from 'xstate';
import { actorOf, chartOf, PATHS, recorder, startOn, thrownBy } from './harness.js';

describe.each(PATHS)('on the %s path', (path) => {
  let started = 0;
  const unlock = { ...fromPromise(async () => started++), name: 'door.unlock' };
  const door = {
    id: 'door',
    context: ({ input }: any) => ({ key: input.key }),
    initial: 'locked',
    on: { 'fire.*': '.gone' },
    states: {
      locked: { on: { request: { target: 'unlocking', guard: ({ event }: any) => event.badge !== 'bad' } } },
      unlocking: { invoke: { id: 'call', src: 'unlock', input: ({ context }: any) => context.key, onDone: 'open' } },
      open: { after: { 5000: [{ guard: () => false }, { target: 'locked' }] } },
      gone: { type: 'final' },
    },
  };
  const startDoor = () => actorOf(path, door, { actors: { unlock } });

  it('reports an invoke, never starts it, and takes its result and then a timer', () => {
    const { chart, state, send, seen, effects, child } = startDoor();
    const timer = 'xstate.after.5000.door.open';
    send('request');
    expect(state.position.invokes).toMatchObject([{ id: 'call', src: 'unlock', stateId: 'door.unlocking' }]);
    chart.settle(state, child('call').number, { output: 1 }, effects);
    expect(state.position.afters).toEqual([{ id: timer, stateId: 'door.open', delay: 5000 }]);
    send(timer);
    expect(state.position.value).toBe('locked');
    expect(seen).toEqual([
      ['start', 'call', 'unlock', 'lobby'],
      ['schedule', timer, 5000, { type: timer }, 0, 0],
      ['cancel', timer, 0],
    ]);
    expect([chart.path, chart.calls.map(({ logic }) => logic.source), started]).toEqual([path, [unlock], 0]);
  });

  it('stops a call whose state is left', () => {
    const { send, seen } = startDoor();
    send('request');
    send('fire.alarm');
    expect(seen.at(-1)).toEqual(['stop', 'call']);
  });

  it('throws the error of a call that no transition takes', () => {
    const { send, chart, state, effects, child } = startDoor();
    const error = new Error('jammed');
    send('request');
    expect(thrownBy(() => chart.settle(state, child('call').number, { error }, effects))).toBe(error);
  });

  it('says whether an event enabled a transition', () => {
    const { send } = startDoor();
    expect([send('other'), send('request', { badge: 'bad' }), send('request')]).toEqual([false, false, true]);
  });

  it('counts an `always` transition that an otherwise unhandled event enabled', () => {
    const always = { guard: ({ event }: any) => event.type === 'nudge', target: 'b' };
    const { send } = actorOf(path, { initial: 'a', states: { a: { always }, b: {} } });
    expect([send('other'), send('nudge')]).toEqual([false, true]);
  });

  it('tells the types that the position handles from those that the machine knows', () => {
    const { chart, state, send } = startDoor();
    send('request');
    const types = ['request', 'fire.alarm', 'other'];
    expect(state.position.descriptors).toEqual(['fire.*', 'xstate.done.actor.call']);
    expect(types.map((type) => state.position.handles(type))).toEqual([false, true, false]);
    expect(types.map((type) => chart.knows(type))).toEqual([true, true, false]);
  });

  it('ignores events once the machine is done', () => {
    const { state, send } = startDoor();
    expect([send('fire.alarm'), state.position.done, send('fire.alarm')]).toEqual([true, true, false]);
  });

  it('names the states that a turn enters, in order', () => {
    const b = { initial: 'c', states: { c: { always: 'd' }, d: {} } };
    const chart = chartOf({ id: 'm', initial: 'a', states: { a: { on: { go: 'b' } }, b } }, {}, path);
    const entered: string[] = [];
    const effects = { ...recorder().effects, entered: (id: string) => entered.push(id) };
    chart.step(startOn(chart, effects), { type: 'go' }, effects);
    expect(entered).toEqual(['m', 'm.a', 'm.b', 'm.b.c', 'm.b.d']);
  });

  it('takes an event sent to itself after the raised ones, in the same turn', () => {
    const go = { actions: [sendTo(({ self }) => self, { type: 'sent' }), raise({ type: 'raised' })] };
    const { send, seen } = actorOf(path, { on: { go, '*': { actions: log(({ event }) => event.type) } } });
    send('go');
    expect(seen.flat()).toEqual(['log', 'raised', 'log', 'sent']);
  });

  it('gives each actor its own copy of a static context', () => {
    const context = { badges: [] as string[], seen: new Map() };
    const chart = chartOf({ context, entry: ({ context }: any) => context.badges.push('b1') }, {}, path);
    const start = () => startOn(chart, recorder().effects).context;
    expect([start(), start()]).toEqual(Array(2).fill({ badges: ['b1'], seen: new Map() }));
    expect(chart.root.initialContext({ key: 'k' }, {}, undefined)).toEqual({ badges: [], seen: new Map() });
  });

  it("throws a guard's own error", () => {
    const error = new TypeError('no badge');
    const guard = () => {
      throw error;
    };
    expect(thrownBy(() => actorOf(path, { on: { go: { guard } } }).send('go'))).toBe(error);
    expect(thrownBy(() => actorOf(path, { always: { guard } }))).toBe(error);
  });

  it('carries nothing of a failed turn into the next', () => {
    const fail = () => {
      throw new Error('boom');
    };
    const ghost = { type: 'ghost' };
    const bad = { actions: [assign({ n: 1 }), emit(ghost), raise(ghost), sendTo('#_internal', ghost), fail] };
    const on = { bad, good: { actions: emit({ type: 'fine' }) }, ghost: { actions: log('haunted') } };
    const { send, seen, state } = actorOf(path, { context: { n: 0 }, on });
    expect(() => send('bad')).toThrow('boom');
    send('good');
    expect([seen, state.context]).toEqual([[['emit', { type: 'fine' }]], { n: 0 }]);
  });

  it('runs an action that an enqueued action enqueues', () => {
    const entry = enqueueActions(({ enqueue }) => enqueue(() => enqueue.assign({ n: 1 })));
    const { send, state } = actorOf(path, { on: { go: { actions: entry } } });
    send('go');
    expect(state.context).toEqual({ n: 1 });
  });
});

it('leaves a machine with an unknown built-in action to XState, and says why', () => {
  const ran: string[] = [];
  const novel = Object.assign(() => {}, {
    type: 'xstate.novel',
    resolve: (_scope: unknown, snapshot: unknown) => [snapshot],
    execute: () => ran.push('novel'),
  });
  const { chart } = actorOf('compiled', { entry: novel });
  expect([chart.path, ran]).toEqual(['reference', ['novel']]);
  expect(chart.reason).toContain('"xstate.novel"');
});

it('leaves a machine with a nameless state to XState', () => {
  expect(chartOf({ initial: 'a', states: { a: {}, '': {} } }).reason).toContain('a state named ""');
});
