import { defineAgent } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { expect, it } from 'vitest';
import { createMachine, fromCallback, fromPromise, sendTo, spawnChild } from 'xstate';

it('asks the policy at most twice for each of many calls that one turn makes, and shows it those before', async () => {
  const work = fromPromise(async () => 1);
  const machine = createMachine(
    { entry: Array.from({ length: 50 }, (_, id) => spawnChild('work', { id: `w${id}` })), on: { '*': {} } },
    { actors: { work } },
  );
  let decisions = 0;
  const system = await createTestSystem<any>({
    agents: [defineAgent({ name: 'fan', plain: true, machine })],
    policy: ({ recentCalls }) => {
      decisions++;
      return { effect: recentCalls.length < 40 ? 'allow' : 'deny' };
    },
  });
  await system.start('fan', 'f');
  expect(system.calls).toHaveLength(40);
  expect(decisions).toBeLessThanOrEqual(100);
});

it('gives a callback what an exit action sends it, before it is stopped', async () => {
  const seen: string[] = [];
  const socket = fromCallback(({ receive }) => {
    receive(({ type }) => seen.push(type));
    return () => seen.push('stopped');
  });
  const open = {
    invoke: { id: 'socket', src: socket },
    exit: sendTo('socket', { type: 'bye' }),
    on: { close: 'shut' },
  };
  const machine = createMachine({ initial: 'open', states: { open, shut: {} } });
  const system = await createTestSystem<any>({
    agents: [defineAgent({ name: 'line', plain: true, machine })],
    policy: () => ({ effect: 'allow' }),
  });
  await system.start('line', 'l');
  await system.send('line', 'l', { type: 'close' });
  expect(seen).toEqual(['bye', 'stopped']);
});
