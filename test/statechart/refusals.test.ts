import { describe, expect, it } from 'vitest';
import {
  and,
  assign,
  createMachine,
  enqueueActions,
  forwardTo,
  fromCallback,
  fromPromise,
  not,
  or,
  raise,
  sendParent,
  sendTo,
  spawnChild,
  stopChild,
} from 'xstate';
import { createChart } from '../../src/statechart/create-chart.js';
import { actorOf, chartOf, PATHS, startOn, thrownBy } from './harness.js';

const tool = fromPromise(async () => 1);
const never = (): any => {
  throw new Error('this must not be started');
};
const ping = { type: 'ping' };
const waits: any = async () => true;
const invoking = { invoke: { src: 'poll' } };
const spawnHidden = (args: any, src: unknown = createMachine({})) => args.spawn(src);
const guarded = (guard: unknown) => ({ on: { go: { guard } } });

describe('at start-up', () => {
  it('says what is refused, where, and what to use', () => {
    const error = thrownBy(() => chartOf({ initial: 'open', states: { open: { entry: sendParent(ping) } } }));
    expect(error).toMatchObject({
      name: 'CallboardError',
      code: 'UNSUPPORTED_MACHINE',
      message:
        'agent "door": state "open" uses `sendParent`, but an actor has no parent. ' +
        'Use `tell` to reach another actor, or `emit` to publish an event.',
    });
  });

  it.each<[string, object, object]>([
    ['actor "poll", which has no implementation', invoking, {}],
    ['id "x", which another invoke', { invoke: [1, 2].map(() => ({ id: 'x', src: tool })) }, {}],
    ['id "x", as another state does', { id: 'x', initial: 'a', states: { a: { id: 'x' } } }, {}],
    ['actor "poll", which has no implementation', { entry: spawnChild('poll') }, {}],
    ['a logic that it makes on the spot', { entry: assign(({ spawn }) => ({ kid: spawn(createMachine({})) })) }, {}],
    ['the actor "pump", which is none of its children. Use `tell`', { entry: sendTo('pump', ping) }, {}],
    ['the actor "pump", which is none of its children. Use `tell`', { on: { go: { actions: forwardTo('pump') } } }, {}],
    ['action "ring", which has no implementation', { entry: 'ring' }, {}],
    ['action "toString", which has no implementation', { always: { actions: { type: 'toString' } } }, {}],
    ['action "ring", which has no', { initial: { target: 'a', actions: 'ring' }, states: { a: {} } }, {}],
    ['guard "armed", which has no implementation', guarded('armed'), {}],
    ['guard "armed", which has no implementation', guarded(and([() => true, or([not('armed' as never)])])), {}],
    ['guard "armed", which has no implementation', guarded('safe'), { guards: { safe: not('armed' as never) } }],
    ['guard "a", which is defined in terms of itself', guarded('a'), { guards: { a: 'b', b: not('a' as never) } }],
    ['delay "soon", which has no implementation', { after: { soon: {} } }, {}],
    ['delay "soon", which has no implementation', { entry: raise(ping, { delay: 'soon' as never }) }, {}],
    ['delay "soon", an `async` function', { after: { soon: {} } }, { delays: { soon: waits } }],
    ['`async` function in the action "save"', { entry: 'save' }, { actions: { save: waits } }],
    ['`async` function in the action "waits"', { entry: waits }, {}],
    ['`async` function in the action "assign"', { entry: assign({ n: waits }) }, {}],
    ['`async` function in the action "enqueueActions"', { entry: enqueueActions(waits) }, {}],
    ['`async` function in the guard "armed"', guarded('armed'), { guards: { armed: waits } }],
    ['`async` function in the guard "waits"', guarded(not(waits)), {}],
    ['event "ping" as a string', { entry: raise('ping' as never) }, {}],
  ])('refuses with: %s', (fragment, open, implementations) => {
    const error = thrownBy(() => chartOf({ initial: 'open', states: { open } }, implementations));
    expect(error.code).toBe('UNSUPPORTED_MACHINE');
    expect(error.message).toMatch(/^agent "door": state "open/);
    expect(error.message).toContain(fragment);
  });

  it.each([{ run: () => 1 }, { client: new (class Client {})() }])(
    'refuses a context it cannot copy: %o',
    (context) => {
      expect(() => chartOf({ context })).toThrow('the `context` object holds a function, a class instance');
    },
  );

  it('accepts an invoke id that two states use by turns, and logics that nothing invokes', () => {
    const calling = { invoke: { id: 'call', src: 'tool' } };
    const actors = { tool, poll: fromCallback(never) };
    const chart = chartOf({ initial: 'a', states: { a: calling, b: calling } }, { actors });
    expect(chart.calls.map(({ logic, certain }) => [logic.name, certain])).toEqual([
      ['tool', true],
      ['poll', false],
    ]);
  });

  it('refuses a logic that the context function makes on the spot', () => {
    const context = ({ spawn }: any) => ({ child: spawn(fromPromise(never)) });
    expect(() => chartOf({ context })).toThrow('the `context` function spawns a logic that it makes on the spot');
  });

  it('names the child whose machine is refused', () => {
    const actors = { poll: createMachine({ entry: waits }) };
    expect(() => chartOf(invoking, { actors })).toThrow('agent "door", child "poll": the machine has an `async`');
  });

  it('accepts `sendParent` in a root that also starts itself', () => {
    const machine = createMachine({
      on: { up: { actions: sendParent(ping) }, down: { actions: spawnChild('again') } },
    });
    machine.implementations.actors.again = machine;
    expect(createChart(machine, { agent: 'door' }).machines).toHaveLength(1);
  });

  it.each([{ entry: waits }, guarded('armed'), invoking])('refuses %o for a plain agent too', (config) => {
    expect(thrownBy(() => createChart(createMachine(config as any), { agent: 'door', plain: true })).code).toBe(
      'UNSUPPORTED_MACHINE',
    );
  });
});

describe.each(PATHS)('in a turn on the %s path', (path) => {
  const enqueuing = (collect: (args: any) => unknown) => ({ actions: enqueueActions(collect) });
  const implementations = { actors: { tool }, guards: { slow: () => Promise.reject(new Error('late')) } };

  it.each<[string, object]>([
    ['actor "poll", which has no implementation', { actions: assign({ child: ({ spawn }) => spawn('poll') }) }],
    ['could not be found again after a restart', { actions: assign((args) => ({ child: spawnHidden(args) })) }],
    ['another actor', { actions: forwardTo(() => ({ send() {} }) as never) }],
    ['action "ring", which has no implementation', enqueuing(({ enqueue }) => enqueue('ring'))],
    ['guard "armed", which has no implementation', enqueuing(({ check }) => check('armed'))],
    ['delay "soon", which has no', enqueuing(({ enqueue }) => enqueue.raise(ping, { delay: 'soon' }))],
    ['`async` function', enqueuing(({ enqueue }) => enqueue(waits))],
    ['guard "slow" answered a guard check with a promise', { guard: 'slow' }],
    ['with a promise', { guard: not((() => Promise.resolve(false)) as never) }],
    ['with a promise', enqueuing(({ check }) => check(() => Promise.resolve(true)))],
    ['another actor', { actions: stopChild(() => ({ send() {} }) as never) }],
    ...['subscribe', 'select', 'on', 'stop', 'getPersistedSnapshot'].map((name): [string, object] => [
      `calls \`self.${name}\``,
      { actions: ({ self }: any) => self[name](() => {}) },
    ]),
    ['calls `system.inspect`', { actions: ({ system }: any) => system.inspect(() => {}) }],
  ])('refuses with: %s', (fragment, go) => {
    const { send } = actorOf(path, { on: { go } }, implementations);
    const error = thrownBy(() => send('go'));
    expect(error.code).toBe('UNSUPPORTED_MACHINE');
    expect(error.message).toContain(fragment);
  });

  it.each<[string, object]>([
    ['sends to its parent, but it has none', enqueuing(({ enqueue }) => enqueue.sendParent(ping))],
    ['sends to "pump", but it has no such child', enqueuing(({ enqueue }) => enqueue.sendTo('pump', ping))],
    ['sends to "pump", but it has no such child', { actions: sendTo(() => 'pump', ping) }],
  ])('throws, as XState does, that it %s', (fragment, go) => {
    expect(() => actorOf(path, { on: { go } }).send('go')).toThrow(fragment);
  });

  it('refuses a child that is only listed in `actors` when it is started, and not before', () => {
    const go = { actions: assign((args) => ({ child: spawnHidden(args, 'slow') })) };
    const { send } = actorOf(path, { on: { go } }, { actors: { slow: createMachine({ entry: waits }) } });
    expect(() => send('go')).toThrow('child "slow": the machine has an `async`');
  });

  it("refuses a reference to another actor's child", () => {
    let kept: any;
    const keep = ({ context }: any) => {
      kept ??= context.child;
    };
    const context = ({ spawn }: any) => ({ child: spawn('tool') });
    const config = { context, entry: keep, on: { go: { actions: () => kept.send(ping) } } };
    const { chart, effects } = actorOf(path, config, implementations);
    expect(() => chart.step(startOn(chart, effects, 'hall'), { type: 'go' }, effects)).toThrow(
      'kept outside the context',
    );
  });

  it('refuses a `self` that is used after its turn', () => {
    let kept: any;
    const entry = ({ self }: any) => {
      kept = self;
    };
    actorOf(path, { entry });
    expect(() => kept.send(ping)).toThrow('used `self` outside a turn');
  });

  it('refuses a transition into two states of one region', () => {
    const { send } = actorOf(path, {
      initial: 'a',
      states: { a: { on: { go: { target: ['b', 'c'] } } }, b: {}, c: {} },
    });
    expect(() => send('go')).toThrow('impossible set of active states');
  });

  it('refuses to start a second call under the id of a running one', () => {
    const a = { invoke: { src: 'tool' }, on: { go: 'last' } };
    const { send } = actorOf(path, { initial: 'a', states: { a, last: { type: 'history' } } }, implementations);
    expect(() => send('go')).toThrow('the state that invokes "tool" was entered again without having been left');
  });

  it.each(['xstate.stop', 'xstate.init'])('refuses the event %s', (type) => {
    expect(thrownBy(() => actorOf(path, {}).send(type)).code).toBe('INVALID_EVENT');
  });
});
