import { describe, expect, it } from 'vitest';
import { assign, createMachine, emit, sendTo } from 'xstate';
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
