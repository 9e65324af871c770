import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { agentOf, start } from './support.js';

const door = (name: string, open: object = {}) => ({
  initial: 'locked',
  states: { locked: { on: { unlock: name } }, [name]: open },
});
const migrating = { version: 2, history: true, migrate: ({ context }: any) => ({ value: 'ajar', context }) };

describe('a read under new code', () => {
  const stop = async (wait: (signal: AbortSignal) => Promise<unknown>, system: any) => {
    const stopping = new AbortController();
    const waiting = wait(stopping.signal).catch(() => {});
    await system.idle();
    stopping.abort();
    await waiting;
  };

  it.each<[string, (system: any) => Promise<unknown>]>([
    ['inspect', async (system) => expect(await system.inspect('a', 'k')).toMatchObject({ value: 'ajar' })],
    ['history', (system) => system.history('a', 'k')],
    ['actors', (system) => system.actors()],
    ['count', (system) => system.count()],
    ['waitFor', (system) => system.waitFor('a', 'k', ({ value }: any) => value === 'ajar')],
    ['watch', (system) => stop((signal) => system.watch('a', 'k', { signal })[Symbol.asyncIterator]().next(), system)],
    ['result', (system) => stop((signal) => system.result('a', 'k', { signal }), system)],
  ])('leaves the actor for a rollback to run: %s', async (_, read) => {
    const old = agentOf(door('open'));
    const { system, send, deploy, view } = await start(old);
    await send('unlock');
    await deploy(agentOf(door('ajar'), migrating));
    await read(system);
    await deploy(old);
    expect(await view()).toMatchObject({ status: 'active', value: 'open' });
  });

  it('shows the migrated children and timers', async () => {
    const parent = (state: string, delay: number) => ({
      invoke: { id: 'child', src: createMachine({ initial: state, states: { [state]: {} } }) },
      after: { [delay]: {} },
    });
    const { system, deploy } = await start(agentOf(parent('old', 1000)));
    await system.start('a', 'k');
    const migrate = (state: any) => ({ ...state, children: { child: { value: 'new', context: {} } } });
    await deploy(agentOf(parent('new', 2000), { version: 2, migrate }));
    expect(await system.inspect('a', 'k', { details: true })).toMatchObject({
      children: { child: { value: 'new' } },
      timers: [{ id: expect.stringContaining('2000') }],
    });
  });

  it('gives the result of an actor that its migration finishes', async () => {
    const { system, send, deploy } = await start(agentOf(door('open')));
    await send('unlock');
    await deploy(agentOf(door('ajar', { type: 'final' }), migrating));
    expect(await system.result('a', 'k')).toBeUndefined();
  });
});
