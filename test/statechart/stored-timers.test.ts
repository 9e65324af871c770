import { defineAgent } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { expect, it } from 'vitest';
import { assign, cancel, createActor, createMachine, raise, SimulatedClock } from 'xstate';

const count = { actions: assign({ rings: ({ context }: any) => context.rings + 1 }) };

/** The rings in a system that is restarted before each step, and in XState. A number is a time to let pass. */
async function rings(config: any, steps: (string | number)[]): Promise<unknown[]> {
  const machine = createMachine({ context: { rings: 0 }, ...config });
  const clock = new SimulatedClock();
  const actor = createActor(machine, { clock }).start();
  const system = await createTestSystem<any>({ agents: [defineAgent({ name: 'bell', plain: true, machine })] });
  await system.start('bell', 'b');
  for (const step of steps) {
    await system.restart();
    if (typeof step === 'number') clock.increment(step);
    else actor.send({ type: step });
    await (typeof step === 'number' ? system.advance(step) : system.send('bell', 'b', { type: step }));
  }
  const { status, context } = (await system.inspect('bell', 'b'))!;
  return [status, (context as any).rings, actor.getSnapshot().context.rings];
}

it.each([
  [1, ['set', 'set', 'cancel', 'cancel', 200]],
  [2, ['set', 50, 'set', 50, 'cancel', 200]],
])('rings %i times, as XState does, for two timers with one id: %j', async (times, steps) => {
  const set = { actions: raise({ type: 'ring' }, { id: 'bell', delay: 100 }) };
  const config = { on: { set, cancel: { actions: cancel('bell') }, ring: count } };
  expect(await rings(config, steps)).toEqual(['active', times, times]);
});

it('keeps both timers of a state that XState entered again without leaving it', async () => {
  const states = { a: { after: { 100: count }, on: { again: 'last' } }, last: { type: 'history' } };
  expect(await rings({ initial: 'a', states }, [50, 'again', 60, 60, 200])).toEqual(['active', 2, 2]);
});
