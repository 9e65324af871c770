import { expect, it } from 'vitest';
import { fromPromise } from 'xstate';
import { actorOf } from './harness.js';

const TYPES = ['pay', 'ship.fast', 'light', 'archive', 'type', 'unknown'];
const handling = (...types: string[]) => ({ on: Object.fromEntries(types.map((type) => [type, {}])) });
const invoke = { id: 'call', src: fromPromise(async () => 1) };

/** The types for which the end of the call may bring a transition. */
function worthWaiting(config: object, id = 'call'): string[] {
  const { position } = actorOf('compiled', config).state;
  return TYPES.filter((type) => position.handledAfter(id, type));
}

const order = {
  initial: 'waiting',
  states: { waiting: { invoke }, priced: handling('pay'), paid: handling('ship.*') },
};
const lamp = (...types: string[]) => ({ initial: 'off', states: { off: {}, on: handling(...types) } });
const open = (states: object, closed = {}) => ({
  initial: 'open',
  states: { open: { type: 'parallel', states }, closed },
});

it('waits with what any other state of the machine handles, by wildcard too', () => {
  expect(worthWaiting(order)).toEqual(['pay', 'ship.fast']);
});

it('waits with nothing for an invoke that no active state has', () => {
  expect(worthWaiting(order, 'other')).toEqual([]);
});

it("does not wait with another region's events", () => {
  expect(worthWaiting(open({ order, lamp: lamp('light') }))).toEqual(['pay', 'ship.fast']);
});

it('waits with an event that its own region shares with another', () => {
  expect(worthWaiting(open({ order, lamp: lamp('pay') }))).toContain('pay');
});

it('waits with what follows the parallel state, unless another region handles it too', () => {
  const config = open({ order, lamp: lamp('light') }, handling('archive', 'light'));
  expect(worthWaiting(config)).toEqual(['pay', 'ship.fast', 'archive']);
});

it('takes the innermost region for its own', () => {
  const inner = { type: 'parallel', states: { order, keys: lamp('type') } };
  expect(worthWaiting(open({ inner, lamp: lamp('light') }))).toEqual(['pay', 'ship.fast']);
});

it('waits with the events of the states inside the invoking one only if the end of the call leads there', () => {
  const states = { idle: {}, typing: handling('type') };
  const machine = (ends: object) => ({ initial: 'idle', states, invoke: { ...invoke, ...ends } });
  expect(worthWaiting(machine({}))).toEqual([]);
  expect(worthWaiting(machine({ onDone: '.typing' }))).toEqual(['type']);
  expect(worthWaiting(machine({ onError: '.typing' }))).toEqual(['type']);
});
