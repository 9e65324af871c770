import { describe, expect, it } from 'vitest';
import { createMachine, fromPromise } from 'xstate';
import { RunningAgent } from '../../src/actor/running-agent.js';
import { upgrade } from '../../src/actor/upgrade.js';
import { defineAgent } from '../../src/index.js';
import type { Settings } from './support.js';

const NOW = 1000;
const actors = { lock: fromPromise(async () => {}), ring: fromPromise(async () => {}) };

/** Fits an actor that version 1 stored in `s`, in format 1, to a machine with these states. */
function fit(states: object, extras: object = {}, settings: Settings = {}) {
  const config = { id: 'm', initial: 'end', context: { size: 3 }, states: { end: {}, ...states } };
  const machine = createMachine(config, { actors, delays: { long: ({ context }) => context.size * 100 } });
  const agent = new RunningAgent(defineAgent({ name: 'a', machine, ...settings }), 0);
  return upgrade(agent, 'k', JSON.stringify([1, { value: 's' }, { size: 5 }, extras]), NOW);
}

const timer = (delay: number | string, at: number | null, state = 's') => ({
  id: `xstate.after.${delay}.m.${state}`,
  at,
});
const after = (...delays: (number | string)[]) => ({
  after: Object.fromEntries(delays.map((delay) => [delay, 'end'])),
});
const movingTo = (value: string): Settings => ({ version: 2, migrate: ({ context }) => ({ value, context }) });
const call = { id: 'c1', invokeId: '0.m.s', src: 'lock' };
const fittedCall = { id: 'c1', src: 'lock', child: 1 };

describe('upgrade', () => {
  it('changes nothing when the code is the same', () => {
    const extras = { timers: [timer(10, 7), timer(20, null)], calls: [call] };
    const fitted = fit({ s: { ...after(10, 20), invoke: { src: 'lock' } } }, extras);
    expect(fitted).toMatchObject({ ...extras, calls: [fittedCall], context: { size: 5 } });
    expect(fitted.changes).toBeUndefined();
  });

  it.each([
    ['one delay changes', [timer(10, 7)], after(15), [timer(15, 7)]],
    ['a delay gets a name', [timer(10, 7)], after('long'), [timer('long', 7)]],
    ['two delays change', [timer(20, 8), timer(10, 7)], after(30, 40), [timer(30, 7), timer(40, 8)]],
    ['a fired delay changes', [timer(10, null)], after(15), [timer(15, null)]],
    ['a delay is added', [timer(10, 7)], after(10, 50), [timer(10, 7), timer(50, NOW + 50)]],
    ['a named delay is added', [], after('long'), [timer('long', NOW + 500)]],
    ['a fired delay is removed', [timer(10, null), timer(20, 8)], after(20), [timer(20, 8)]],
  ])('keeps each deadline when %s', (_, timers, s, expected) => {
    expect(new Set(fit({ s }, { timers }).timers)).toEqual(new Set(expected));
  });

  it('refuses to lose a running timer, unless a migration has run', () => {
    expect(() => fit({ s: {} }, { timers: [timer(10, 7)] })).toThrow(/waiting for the timer `xstate.after.10.m.s`/);
    expect(fit({ s: {} }, { timers: [timer(10, 7)] }, movingTo('s')).changes).toContainEqual(
      expect.stringMatching(/lose the timer/),
    );
  });

  it('follows an invoke that moves within its state', () => {
    const { calls, tree } = fit({ s: { invoke: [{ src: 'ring' }, { src: 'lock' }] } }, { calls: [call] });
    expect([calls, tree!.children['1.m.s']?.number]).toEqual([[fittedCall], 1]);
  });

  it('refuses a renamed invoke, and follows it after a migration', () => {
    const states = { s: { invoke: { src: 'ring' } } };
    expect(() => fit(states, { calls: [call] })).toThrow(/waiting for the invoke `lock`/);
    expect(fit(states, { calls: [call] }, movingTo('s')).calls).toEqual([{ ...fittedCall, src: 'ring' }]);
  });

  it('drops the deadline of a call that a migration abandons', () => {
    const fitted = fit({}, { calls: [call], timers: [{ id: 'c1', at: 7, call: 'c1' }] }, movingTo('end'));
    expect([fitted.calls, fitted.timers]).toEqual([undefined, undefined]);
  });

  it('refuses a migration into a state whose invoke never started, or that returns nothing', () => {
    expect(() => fit({ t: { invoke: { src: 'lock' } } }, {}, movingTo('t'))).toThrow(/never started/);
    expect(() => fit({ s: {} }, {}, { version: 2, migrate: () => undefined as never })).toThrow(/returned undefined/);
  });
});
