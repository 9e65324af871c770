import { describe, expect, it } from 'vitest';
import { assign, createMachine, emit, fromCallback, fromTransition, sendTo, spawnChild } from 'xstate';
import { agentOf, HOUR, heldTool, plainAgent, start } from './support.js';

const relock = { after: { 5000: { target: 'locked', actions: emit({ type: 'relocked' }) } } };
const door = (open: object, name = 'open') => ({
  initial: 'locked',
  states: { locked: { on: { unlock: name } }, [name]: open },
});

describe('a deploy', () => {
  it('starts a new timer of an idle actor, and wakes no other', async () => {
    const { system, send, deploy } = await start(agentOf(door({})));
    await Promise.all([send('unlock'), send('other', undefined, 'shut')]);
    await deploy(agentOf(door(relock)));
    expect((await system.stats()).activeActors).toBe(1);
    await system.advance(5000);
    expect(system.emitted).toMatchObject([{ subject: 'k' }]);
  });

  it('lists actors in their migrated state, and starts the timer that this state has', async () => {
    const states = (name: string, open: object) => door(open, name);
    const { system, send, deploy } = await start(agentOf(states('open', {})));
    await send('unlock');
    const migrate = ({ context }: any) => ({ value: 'ajar', context });
    await deploy(agentOf(states('ajar', {}), { version: 2, migrate }));
    expect(await system.actors()).toMatchObject([{ status: 'active', value: 'ajar' }]);
    await deploy(agentOf(states('ajar', relock), { version: 2, migrate }));
    await system.advance(5000);
    expect(system.emitted).toHaveLength(1);
  });
});

it.each<[string, object, object, RegExp]>([
  ['a final state', { type: 'final' }, { output: 5 }, /final state/],
  ['a state that is done', { initial: 'end', states: { end: { type: 'final' } }, onDone: 'locked' }, {}, /onDone/],
])('a migration into %s parks the actor, since no transition would follow', async (_, ajar, more, reason) => {
  const { send, deploy, view } = await start(agentOf(door({})));
  await send('unlock');
  const migrate = ({ context }: any) => ({ value: 'states' in ajar ? { ajar: 'end' } : 'ajar', context });
  await deploy(agentOf({ ...door(ajar, 'ajar'), ...more }, { version: 2, migrate }));
  expect(await view()).toMatchObject({ status: 'parked', parked: expect.stringMatching(reason) });
});

it.each([true, false])(
  'takes an `always` that a deploy brings, with no further event (migrated: %s)',
  async (moved) => {
    const { system, send, deploy, value } = await start(agentOf(door({})));
    await send('unlock');
    const migrate = ({ context }: any) => ({ value: 'ajar', context });
    const always = { target: 'locked', actions: emit({ type: 'retired' }) };
    await deploy(agentOf(door({ always }, moved ? 'ajar' : 'open'), moved ? { version: 2, migrate } : {}));
    await system.advance(0);
    expect([system.emitted.length, await value()]).toEqual([1, 'locked']);
  },
);

it('parks an actor whose child is in a state that a deploy has made final', async () => {
  const parent = (open: object) =>
    plainAgent(
      { invoke: { src: 'child' } },
      { actors: { child: createMachine({ initial: 'open', states: { open } }) } },
    );
  const { system, deploy, view } = await start(parent({}));
  await system.start('a', 'k');
  await deploy(parent({ type: 'final' }));
  expect(await view()).toMatchObject({ status: 'parked', parked: expect.stringContaining('final state') });
});

describe('a deploy that changes a child', () => {
  const parent = (child: object, settings: object = {}, name = 'door') =>
    plainAgent(
      {
        context: ({ spawn }: any) => ({ door: spawn(name, { id: 'front', input: { floor: 3 } }) }),
        on: {
          '*': {
            actions: sendTo(
              ({ context }: any) => context.door,
              ({ event }: any) => event,
            ),
          },
        },
      },
      { actors: { [name]: createMachine({ context: ({ input }: any) => ({ floor: input.floor }), ...child }) } },
      settings,
    );
  const opened = async () => {
    const test = await start(parent(door({})));
    await test.send('unlock');
    return test;
  };

  it('gives it its new timer and its new context field', async () => {
    const { system, deploy, view } = await opened();
    await deploy(parent({ ...door(relock), context: ({ input }: any) => ({ above: input.floor + 1 }) }));
    await system.advance(5000);
    expect(system.emitted).toHaveLength(1);
    expect((await view())?.children.front).toMatchObject({ value: 'locked', context: { floor: 3, above: 4 } });
  });

  it('parks the actor if its state is gone, until `migrate` moves the child', async () => {
    const { system, deploy, view } = await opened();
    await deploy(parent(door({}, 'ajar')));
    expect(await view()).toMatchObject({ status: 'parked', parked: expect.stringMatching(/child `door`.*`open`/) });
    expect(await system.actors()).toMatchObject([{ status: 'parked' }]);
    const migrate = (state: any) => ({ ...state, children: { front: { ...state.children.front, value: 'ajar' } } });
    await deploy(parent(door({}, 'ajar'), { version: 2, migrate }));
    expect(await view()).toMatchObject({ status: 'active', children: { front: { value: 'ajar' } } });
  });

  it('parks the actor if its logic is gone', async () => {
    const { deploy, view } = await opened();
    await deploy(parent(door({}), {}, 'gate'));
    expect((await view())?.parked).toContain('the child `door`');
  });

  it('stops its calls and timers when a migration leaves the state that invokes it', async () => {
    const { tool } = heldTool('held', { idempotent: true });
    const child = createMachine({ invoke: { src: tool }, after: { [HOUR]: { actions: assign({}) } } });
    const config = { initial: 'busy', states: { busy: { invoke: { src: child } }, idle: {} } };
    const { system, deploy, view } = await start(plainAgent(config));
    await system.start('a', 'k');
    await deploy(plainAgent(config, {}, { version: 2, migrate: ({ context }: any) => ({ value: 'idle', context }) }));
    const { value, calls, timers, children } = (await view())!;
    expect([value, calls, timers, children]).toEqual(['idle', [], [], {}]);
    expect((await system.audit.list()).map(({ outcome }) => outcome)).toContain('cancelled');
  });
});

describe('a deploy that moves a logic which is given as an object', () => {
  let started: string[] = [];
  const driver = (name: string) => fromCallback(() => void started.push(name));
  const [lamp, heater] = [driver('lamp'), driver('heater')];
  const fan = fromCallback(() => void started.push('a fan, by other code'));
  const invoking = (...invoke: object[]) => plainAgent({ invoke });
  const spawning = (...all: any[]) => plainAgent({ entry: all.map(({ src, id }) => spawnChild(src, { id })) });

  describe.each([invoking, spawning])('%o', (agent) => {
    async function deployed(before: object[], after: object[]) {
      const { system, deploy, view } = await start(agent(...before));
      await system.start('a', 'k');
      started = [];
      await deploy(agent(...after));
      return [(await view())?.status, started];
    }

    it('follows it by its id', async () => {
      const [one, other] = [
        { id: 'lamp', src: lamp },
        { id: 'heater', src: heater },
      ];
      expect(await deployed([one], [other, one])).toEqual(['active', ['lamp']]);
    });

    it('follows it by its code', async () => {
      expect(await deployed([{ src: lamp }], [{ src: fan }, { src: lamp }])).toEqual(['active', ['lamp']]);
    });

    it('takes changed code in the same place', async () => {
      expect(await deployed([{ src: lamp }], [{ src: fan }])).toEqual(['active', ['a fan, by other code']]);
    });

    it('parks the actor where there is no telling', async () => {
      expect(await deployed([{ src: lamp }], [{ src: heater }, { src: lamp }])).toEqual(['parked', []]);
    });
  });
});

it('gives a running invoke the systemId and the onSnapshot that a deploy adds', async () => {
  const invoke = { id: 'tally', src: fromTransition((count: number) => count + 1, 0) };
  const { system, send, deploy, view } = await start(plainAgent({ invoke }));
  await system.start('a', 'k');
  const onSnapshot = { actions: assign({ count: ({ event }: any) => event.snapshot.context }) };
  const on = { add: { actions: sendTo(({ system }: any) => system.get('s'), { type: 'one' }) } };
  await deploy(plainAgent({ invoke: { ...invoke, systemId: 's', onSnapshot }, on }));
  await send('add');
  expect((await view())?.context).toEqual({ count: 1 });
});

it.each([
  ['one', 'two'],
  ['one.a', 'one'],
  [undefined, 'two'],
])("keeps each timer's deadline when the machine's id changes from %s to %s", async (from, to) => {
  const region = { initial: 'x', states: { x: { after: { 5000: 'y' } }, y: {} } };
  const q = { initial: 'idle', states: { idle: { on: { go: 'p' } }, p: region } };
  const machine = (id?: string) => agentOf({ id, type: 'parallel', after: { 5000: {} }, states: { p: region, q } });
  const { system, send, deploy, view } = await start(machine(from));
  await system.start('a', 'k');
  await system.advance(1000);
  await send('go');
  await deploy(machine(to));
  await system.advance(4000);
  expect(await view()).toMatchObject({ status: 'active', value: { p: 'y', q: { p: 'x' } } });
  await system.advance(1000);
  expect(await view()).toMatchObject({ value: { q: { p: 'y' } } });
});
