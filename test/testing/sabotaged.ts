// Worlds with one planted fault each, which only one kind of step can bring out.
import assert from 'node:assert/strict';
import { defineAgent, defineTool, isToolError, now } from 'callboard';
import type { Fault, World } from 'callboard/testing';
import { expect } from 'vitest';
import { type AnyStateMachine, assign, createMachine, setup } from 'xstate';
import { z } from 'zod';

export const allow = () => ({ effect: 'allow' as const });

/** Its one invariant is that no actor gets to the state `bad`. */
export const neverBad =
  (machine: AnyStateMachine, more: Partial<World> = {}, settings: object = {}) =>
  (): World => ({
    agents: [defineAgent({ name: 'it', machine, ...settings })] as never,
    policy: allow,
    invariants: { 'never bad': async (system) => !(await system.count()).states.bad },
    ...more,
  });

const work = defineTool({ name: 'work', input: z.unknown(), timeoutMs: 1000, run: () => 'done' });

/** It goes wrong if its call ends with this code. */
const breaksOn = (code: string, tool = work) =>
  setup({ actors: { tool } }).createMachine({
    initial: 'idle',
    states: {
      idle: { on: { go: 'working' } },
      working: {
        invoke: {
          src: 'tool',
          input: {},
          onDone: 'idle',
          onError: [{ guard: ({ event }) => isToolError(event.error, code as never), target: 'bad' }, 'idle'],
        },
      },
      bad: {},
    },
  });

const asksFirst = { policy: () => ({ effect: 'require_approval' as const }) };

/** Switches a fake lamp, and takes a call that has timed out for one that did nothing. */
function lamp(invariant: (lit: boolean, state: unknown) => boolean, whenUnsure: string) {
  const set = defineTool({
    name: 'set',
    input: z.boolean(),
    timeoutMs: 1000,
    run: (lit, { services, signal }) => {
      signal.throwIfAborted();
      (services as any).lit = lit;
    },
  });
  const machine = setup({ actors: { set } }).createMachine({
    initial: 'off',
    states: {
      off: { on: { go: 'lighting' } },
      lighting: { invoke: { src: 'set', input: true, onDone: 'on', onError: whenUnsure } },
      undoing: { invoke: { src: 'set', input: false, onDone: 'off', onError: 'on' } },
      on: {},
    },
  });
  const agents = [defineAgent({ name: 'it', machine })];
  return (): World => {
    const services = { lit: false };
    return {
      agents: agents as never,
      policy: allow,
      services,
      keys: ['a'],
      invariants: { dark: async (system) => invariant(services.lit, (await system.inspect('it', 'a'))?.value) },
    };
  };
}
const darkWhenOff = (lit: boolean, state: unknown) => !(lit && state === 'off');

const guarded = (guard: (args: any) => boolean, actions?: any) =>
  createMachine({
    context: {} as any,
    initial: 'idle',
    states: { idle: { on: { go: [{ guard, target: 'bad' }, { actions }] } }, bad: {} },
  });

export const SABOTAGED: Record<string, { world: () => World; needs?: Fault; story: object }> = {
  events: {
    world: neverBad(
      createMachine({
        initial: 'one',
        states: {
          one: { on: { x: 'two' } },
          two: { on: { y: 'three', z: 'one' } },
          three: { on: { x: 'bad' } },
          bad: {},
        },
      }),
      { keys: ['a'] },
    ),
    story: ['x', 'y', 'x'].map((type) => ({ send: 'it', key: 'a', event: { type } })),
  },
  'a start': {
    world: neverBad(
      createMachine({
        context: ({ input }: any) => input,
        initial: 'idle',
        states: { idle: { always: { guard: ({ context }) => context.size > 41, target: 'bad' } }, bad: {} },
      }),
      {},
      { input: z.object({ size: z.int(), note: z.string().optional() }) },
    ),
    story: [{ start: 'it', key: 'a', input: { size: 42 } }],
  },
  'events together': {
    world: neverBad(
      setup({ actors: { work } }).createMachine({
        initial: 'idle',
        states: {
          idle: { on: { go: 'working' } },
          working: { invoke: { src: 'work', input: {}, onDone: 'idle', onError: 'idle' }, on: { go: 'bad' } },
          bad: {},
        },
      }),
      { keys: ['a'], faults: [] },
    ),
    story: [{ together: [1, 2].map(() => ({ send: 'it', key: 'a', event: { type: 'go' } })) }],
  },
  'the millisecond before a timer': {
    world: neverBad(
      createMachine({
        context: { since: 0 },
        initial: 'idle',
        states: {
          idle: { on: { go: { target: 'open', actions: assign({ since: () => now() }) } } },
          open: {
            after: { 47111: 'idle' },
            on: { go: { guard: ({ context }) => now() - context.since === 47_110, target: 'bad' } },
          },
          bad: {},
        },
      }),
      { keys: ['a'], faults: [] },
    ),
    story: [{ send: 'it' }, { advance: 47_110 }, { send: 'it' }],
  },
  'a state that lasts only between two timers': {
    world: neverBad(
      createMachine({
        initial: 'idle',
        states: { idle: { on: { go: 'open' } }, open: { after: { 7000003: 'bad' } }, bad: { after: { 1: 'idle' } } },
      }),
      { faults: [] },
    ),
    story: [{ send: 'it', key: 'a' }, { advance: 7_000_003 }],
  },
  'a tool that fails': {
    world: neverBad(breaksOn('TOOL_EXCEPTION')),
    needs: 'fail',
    story: [{ tool: 'work', will: 'fail' }, { send: 'it' }],
  },
  'a tool that hangs': {
    world: neverBad(breaksOn('TIMEOUT'), { faults: ['hang', 'fail'] }),
    needs: 'hang',
    story: [{ tool: 'work', will: 'hang' }, { send: 'it' }, { advance: 1000 }],
  },
  'a call that is overtaken': {
    world: lamp(darkWhenOff, 'undoing'),
    needs: 'land late',
    story: [{ tool: 'set', will: 'land late', afterMs: 1001, times: 1 }, { send: 'it' }, { advance: 1001 }],
  },
  'an answer that is lost': {
    world: () => ({ ...lamp(darkWhenOff, 'off')(), faults: ['lose its answer', 'hang', 'fail'] }),
    needs: 'lose its answer',
    story: [{ tool: 'set', will: 'lose its answer' }, { send: 'it' }, { advance: 1000 }],
  },
  'an approval': {
    world: neverBad(breaksOn('TOOL_EXCEPTION'), { ...asksFirst, faults: [], tools: { work: () => assert.fail('no') } }),
    story: [{ send: 'it' }, { approve: 'work' }],
  },
  'a rejection': {
    world: neverBad(breaksOn('REJECTED'), asksFirst),
    story: [{ send: 'it' }, { reject: 'work' }],
  },
  'an approval that expires': {
    world: neverBad(breaksOn('EXPIRED'), { ...asksFirst, faults: [] }),
    story: [{ send: 'it' }, { advance: expect.any(Number) }],
  },
  'a crash inside a step': {
    world: neverBad(breaksOn('OUTCOME_UNKNOWN'), { faults: ['crash', 'fail'] }),
    needs: 'crash',
    story: [{ crash: expect.any(Number) }, { send: 'it' }],
  },
  downtime: {
    world: neverBad(
      createMachine({
        context: { since: 0 },
        initial: 'idle',
        states: {
          idle: { on: { go: { target: 'open', actions: assign({ since: () => now() }) } } },
          open: {
            after: {
              1000: [{ guard: ({ context }) => now() - context.since >= 60_000, target: 'bad' }, { target: 'idle' }],
            },
          },
          bad: {},
        },
      }),
    ),
    needs: 'crash',
    story: [{ send: 'it' }, { crash: 'now', downtimeMs: 60_000 }],
  },
  'an old event': {
    world: neverBad(guarded(({ event }) => now() - Date.parse(event.time) >= 5000)),
    needs: 'old event',
    story: [{ send: 'it', key: 'a', ageMs: 5000 }],
  },
  'a repeat': {
    world: neverBad(
      guarded(
        ({ context, event }) => context[event.id],
        assign(({ event }: any) => ({ [event.id]: true })),
      ),
      { keys: ['a'] },
    ),
    needs: 'repeat',
    // A partition forgets an id only as later events arrive.
    story: expect.toSatisfy((story) => story.length <= 6 && story[0].id && story[0].id === story.at(-1).id),
  },
  'a stray event': {
    world: neverBad(
      createMachine({ initial: 'idle', states: { idle: { on: { 'door.open': 'open', 'air.warm': {} } }, open: {} } }),
      {
        invariants: {
          'only a command opens': async (system, { story }) =>
            !(await system.count()).states.open ||
            story.some((step) => 'publish' in step && step.event.type === 'door.open' && !step.stray),
        },
      },
      { subscribe: ['door.open', 'air.warm'] },
    ),
    needs: 'stray',
    story: [{ publish: 'air.warm', event: { type: 'door.open', subject: 'a' } }],
  },
};
