import { defineAgent } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { expect, it } from 'vitest';
import { expectBalanced } from '../support/systems.js';
import { orderMachine } from './shop.js';
import { ALLOW } from './support.js';

async function shop() {
  const order = defineAgent({ name: 'order', plain: true, startOn: [], machine: orderMachine });
  const system = await createTestSystem<any>({ agents: [order], policy: ALLOW });
  const refusal = (type: string, options = {}) =>
    system.apply('order', 'o', { type }, options).catch(({ code }) => code);
  const letters = async () => (await system.deadLetters.list()).map(({ code }) => code);
  return { system, refusal, letters };
}

it('makes no dead letter when a caller of apply is told that no actor runs', async () => {
  const { system, refusal, letters } = await shop();
  expect([await refusal('note', { id: 'a' }), await refusal('note', { id: 'a' })]).toEqual([
    'NOT_STARTED',
    'NOT_STARTED',
  ]);
  expect((await system.count()).total).toBe(0);
  await system.start('order', 'o');
  await system.send('order', 'o', { type: 'cancel' });
  expect(await refusal('note')).toBe('ACTOR_FINISHED');
  expect(await letters()).toEqual([]);
  expectBalanced(await system.stats());
});

it('keeps a replayed event of apply that its actor can no longer take, as nobody waits to be told', async () => {
  const { system, refusal, letters } = await shop();
  await system.start('order', 'o');
  expect(await refusal('crash')).toBe('TURN_FAILED');
  await system.send('order', 'o', { type: 'cancel' });
  await system.deadLetters.replayAll();
  expect(await letters()).toEqual(['ACTOR_FINISHED']);
});
