import { expect, it } from 'vitest';
import { log } from 'xstate';
import { actorOf, chartOf, PATHS, restoreOn, thrownBy } from './harness.js';

const two = { initial: 'a', states: { a: { on: { next: 'b' } }, b: {} } };
const remembering = (id: string) => ({
  id,
  initial: 'on',
  states: {
    on: { ...two, states: { ...two.states, last: { type: 'history' } }, on: { pause: 'off' } },
    off: { on: { resume: 'on.last' } },
  },
});

it('stores only the value in the usual case, and restores the same position object', () => {
  const { chart, state } = actorOf('compiled', { type: 'parallel', states: { x: two, y: {} } });
  expect(state.position.stored).toBe('{"value":{"x":"a","y":{}}}');
  expect(chart.root.restore(JSON.parse(state.position.stored))).toBe(state.position);
  expect(chart.root.restore({ value: { y: {}, x: 'a' } })).toBe(state.position);
});

it('keeps history when the machine gets another id', () => {
  const { state, send, effects } = actorOf('compiled', remembering('old'));
  send('next');
  send('pause');
  expect(JSON.parse(state.position.stored)).toEqual({ value: 'off', history: { 'on.last': ['on.b'] } });

  const renamed = chartOf(remembering('new'));
  const restored = restoreOn(renamed, JSON.parse(state.position.stored));
  renamed.step(restored, { type: 'resume' }, effects);
  expect(restored.position.value).toEqual({ on: 'b' });
});

it.each(PATHS)('tries the `always` of the oldest parallel state first after a restore, on the %s path', (path) => {
  const waiting = (name: string) => ({
    always: { guard: ({ event }: any) => event.type === 'tick', actions: log(name) },
  });
  const x = { initial: 'a', states: { a: { on: { next: 'b' } }, b: waiting('x') } };
  const config = { type: 'parallel', states: { x, y: waiting('y') } };
  const { state, send, seen, effects } = actorOf(path, config);
  send('next');
  const stored = JSON.parse(state.position.stored);
  expect(stored.order).toEqual(['y', 'x.b']);

  const fresh = chartOf(config, {}, path);
  fresh.step(restoreOn(fresh, stored), { type: 'tick' }, effects);
  expect(seen.flat()).toEqual(['log', 'y', 'log', 'x']);
});

it('tells a key with a dot in it from a nested state', () => {
  const states = { 'a.b': { id: 'dotted' }, a: { initial: 'b', states: { b: {} } }, h: { type: 'history' } };
  const chart = chartOf({ initial: 'a', states });
  for (const remembered of ['a\\.b', 'a.b']) {
    const stored = { value: 'a.b', history: { h: [remembered] } };
    expect(JSON.parse(chart.root.restore(stored).stored)).toEqual(stored);
  }
});

const changed = chartOf({
  initial: 'idle',
  states: {
    idle: {},
    busy: { ...two, states: { ...two.states, last: { type: 'history' } } },
    both: { type: 'parallel', states: { x: two, y: {} } },
  },
});

it.each<[any, string]>([
  [{ value: 'waiting' }, 'in `waiting`, which no longer exists'],
  [{ value: 'constructor' }, 'in `constructor`, which no longer exists'],
  [{ value: { busy: 'c' } }, 'in `busy.c`, which no longer exists'],
  [{ value: { busy: 'last' } }, 'in `busy.last`, which no longer exists'],
  [{ value: { idle: 'a' } }, 'in `idle.a`, which no longer exists'],
  [{ value: { both: { x: 'a', y: {}, z: {} } } }, 'in `both.z`, which no longer exists'],
  [{ value: 'busy' }, 'in `busy`, which now has states inside it'],
  [{ value: { both: { x: {}, y: {} } } }, 'in `both.x`, which now has states inside it'],
  [{ value: {} }, 'in the top-level state, which now has states inside it'],
  [{ value: { both: { x: 'a' } } }, 'in `both`, which now has the region `y`'],
  [{ value: { busy: { a: {}, b: {} } } }, 'in `busy`, which is no longer parallel'],
  [{ value: { busy: null } }, 'in `busy` with null, which is not a state value'],
  [{ value: 'idle', history: { 'busy.last': ['busy.c'] } }, 'due to resume in `busy.c`, which no longer exists'],
  [{ value: 'idle', history: { 'busy.old': ['busy.a'] } }, 'due to resume in `busy.old`, which no longer exists'],
  [{ value: 'idle', history: { 'busy.last': ['idle'] } }, 'due to resume in `idle`, which `busy.last` cannot remember'],
  [
    { value: 'idle', history: { 'busy.last': ['busy.a', 'busy.b'] } },
    'due to resume in `busy`, which is no longer parallel',
  ],
])('refuses %j as %s', (stored, message) => {
  expect(thrownBy(() => changed.root.restore(stored))).toMatchObject({ code: 'INCOMPATIBLE_STATE', message });
});
