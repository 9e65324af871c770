import { describe, expect, it } from 'vitest';
import { createActor, createMachine, raise, sendParent, sendTo } from 'xstate';
import { z } from 'zod';
import { type Agent, acceptedAt, now } from '../../src/index.js';
import { agentOf, fail, HOUR, heldTool, log, MINUTE, start } from './support.js';

/** Logs how long ago the turn's event was accepted. */
const age = log(() => now() - acceptedAt());
const aging = (settings: object = {}): Agent =>
  agentOf({ on: { unlock: { actions: age } } }, { subscribe: ['doors.*'], ...settings });

describe('acceptedAt()', () => {
  it('is the present time under plain XState', () => {
    const before = Date.now();
    const { context } = createActor(createMachine({ context: () => ({ at: acceptedAt() }) })).getSnapshot();
    expect(context.at).toBeGreaterThanOrEqual(before);
    expect(context.at).toBeLessThanOrEqual(Date.now());
  });

  it('lasts through postponement, for a guard, a raised event and a child too', async () => {
    const { tool, running } = heldTool();
    const pong = sendParent(() => ({ type: 'pong', data: now() - acceptedAt() }));
    const child = createMachine({ on: { ping: { actions: pong } } });
    const { system, send, end, logged } = await start(
      agentOf({
        invoke: { id: 'child', src: child },
        initial: 'busy',
        states: {
          busy: { invoke: { src: tool, onDone: { target: 'free', actions: age } } },
          free: {
            on: {
              unlock: {
                guard: () => now() - acceptedAt() === MINUTE,
                actions: [age, raise({ type: 'raised' }), sendTo('child', { type: 'ping' })],
              },
              raised: { actions: age },
              pong: { actions: log() },
            },
          },
        },
      }),
    );
    await send('unlock');
    await system.advance(MINUTE);
    await end(running[0]);
    expect(await logged()).toEqual([0, MINUTE, MINUTE, MINUTE]);
  });

  it('is the deadline of a timer that fell due while the system was down', async () => {
    const { system, send, logged } = await start(agentOf({ after: { [MINUTE]: { actions: age } } }));
    await send('begin');
    await system.restart({ downtimeMs: HOUR });
    expect(await logged()).toEqual([HOUR - MINUTE]);
  });

  it.each<[string, Agent]>([
    ['the type', agentOf({}, { subscribe: ['doors.*'] })],
    ['the subject', aging({ subscribe: [] })],
    ['the agent', agentOf({}, { name: 'other' })],
  ])('lasts while an event is kept by code that lacks %s', async (_, old) => {
    for (const key of [undefined, () => 'k'])
      for (const before of [[old, aging({ key })], [aging({ key })]]) {
        const { system, deploy, logged } = await start(before[0]);
        for (const agent of [...before.slice(1), old]) await deploy(agent);
        await system.publish('doors.a', { type: 'unlock', subject: 'k' });
        await deploy(aging({ key }), HOUR);
        expect(await logged()).toEqual([HOUR]);
      }
  });

  it.each<[string, Agent]>([
    ['a failed turn', agentOf({ on: { unlock: { actions: fail } } }, { subscribe: ['doors.*'] })],
    ['bad data', aging({ events: { unlock: z.string() } })],
    ['no key', aging({ key: () => JSON.parse('') })],
  ])('lasts through each replay of the dead letter for %s', async (_, broken) => {
    const { system, deploy, logged } = await start(broken);
    await system.publish('doors.a', { type: 'unlock', subject: 'k' });
    for (const agent of [broken, aging()]) {
      await deploy(agent, HOUR);
      expect(await system.deadLetters.replayAll({})).toMatchObject({ count: 1 });
    }
    await system.idle();
    expect(await logged()).toEqual([2 * HOUR]);
  });
});
