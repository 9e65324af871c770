import { describe, expect, it } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { deferred } from '../../src/base/deferred.js';
import { ask, defineTool, type PolicyDecision, reply } from '../../src/index.js';
import { agentOf, HOUR, log, type Settings, start } from './support.js';

const door = ({ state = 'waiting', delay = 5000, context = {} } = {}, settings?: Settings) =>
  agentOf(
    {
      context: () => ({ log: [], ...context }),
      initial: 'locked',
      on: { note: { actions: log() } },
      states: { locked: { on: { requested: state } }, [state]: { after: { [delay]: 'locked' } } },
    },
    settings,
  );

async function waitingDoor() {
  const test = await start(door());
  await test.send('note', 0);
  await test.send('requested');
  return test;
}

describe('a deploy', () => {
  it('still relocks at the stored deadline when the delay changes', async () => {
    const { system, deploy, value } = await waitingDoor();
    await deploy(door({ delay: 6000 }), 1000);
    await system.advance(3999);
    expect(await value()).toBe('waiting');
    await system.advance(1);
    expect(await value()).toBe('locked');
  });

  it('gives stored actors the initial value of a new context field', async () => {
    const { deploy, view } = await waitingDoor();
    await deploy(door({ context: { tries: 3 } }));
    expect((await view())?.context).toEqual({ log: [0], tries: 3 });
  });

  it('migrates a renamed state once, with its deadline', async () => {
    const { system, deploy, view, value } = await waitingDoor();
    const migrate: Settings['migrate'] = ({ context }, from) => ({
      value: 'pending',
      context: { log: [...(context.log as unknown[]), `from ${from}`] },
    });
    await deploy(door({ state: 'pending' }, { version: 2, migrate }), 1000);
    expect(await value()).toBe('pending');
    await system.restart();
    await system.advance(4000);
    expect(await view()).toMatchObject({ value: 'locked', context: { log: [0, 'from 1'] } });
  });

  const throwing = (): never => {
    throw new Error('a slip');
  };
  it.each([
    ['a renamed state', door({ state: 'pending' }), /`waiting`, which no longer exists/],
    ['a migration that throws', door({}, { version: 2, migrate: throwing }), /a slip/],
  ])('parks an actor with its data, mail and timer after %s, until fixed code comes', async (_, broken, reason) => {
    const { system, deploy, send, view, announced, codes, logged } = await waitingDoor();
    await deploy(broken);
    await send('note', 1);
    await send('note', 2);
    await send('note', 'other', 'new');
    await system.advance(HOUR);
    await system.idle();
    expect(await view()).toMatchObject({
      value: 'waiting',
      context: { log: [0] },
      mail: 2,
      parked: expect.stringMatching(reason),
    });
    expect(announced('actor.parked')).toMatchObject([{ agent: 'a', key: 'k' }]);
    expect(await logged('new')).toEqual(['other']);
    await deploy(door());
    expect(await view()).toMatchObject({ value: 'locked', context: { log: [0, 1, 2] }, mail: 0 });
    expect(await system.stats()).toMatchObject({ recovered: 2, processed: 2, pending: 0 });
    expect(await codes()).toEqual([]);
  });

  it('gives a parked actor its mail before a timer that fell due later', async () => {
    const waiter = (state: string) =>
      agentOf({
        initial: state,
        states: { [state]: { on: { approved: 'open' }, after: { 5000: 'expired' } }, open: {}, expired: {} },
      });
    const { deploy, send, value } = await start(waiter('waiting'));
    await send('begin');
    await deploy(waiter('pending'));
    await send('approved');
    await deploy(waiter('waiting'), HOUR);
    expect(await value()).toBe('open');
  });

  it('parks what newer code stored, on a rollback', async () => {
    const { deploy, send, view } = await start(door({}, { version: 2 }));
    await send('note', 0);
    await deploy(door());
    expect((await view())?.parked).toMatch(/version 2, which is newer/);
  });

  it('keeps a reply that comes in time while the asker is parked, past the deadline', async () => {
    const input = { agent: 'b', key: 'k', event: { type: 'question' }, timeoutMs: HOUR };
    const asker = (state: string) =>
      agentOf({
        initial: state,
        states: {
          [state]: {
            invoke: { src: ask, input, onDone: { target: 'told', actions: log(({ event }) => event.output) } },
          },
          told: {},
        },
      });
    const other = agentOf({ on: { question: { actions: [] }, answer: { actions: reply(42) } } }, { name: 'b' });
    const { system, deploy, send, logged } = await start([asker('asking'), other]);
    await send('begin');
    await deploy([asker('renamed'), other]);
    await system.send('b', 'k', { type: 'answer' });
    await deploy([asker('asking'), other], 2 * HOUR);
    expect(await logged()).toEqual([42]);
  });

  it("gives a parked actor its call's real outcome, though the approval's deadline has passed since", async () => {
    const tool = defineTool({ name: 'tool', input: z.object({}), run() {} });
    const onError = { target: 'told', actions: log(({ event }) => event.error.code) };
    const caller = (state: string) =>
      agentOf({ initial: state, states: { [state]: { invoke: { src: tool, input: {}, onError } }, told: {} } });
    const late = deferred<PolicyDecision>();
    const { system, deploy, send, logged } = await start(caller('calling'), {
      policy: ({ approval }) => (approval ? late.promise : { effect: 'require_approval', expiresInMs: 100 }),
      toolWaitMs: 0,
    });
    await send('begin');
    await deploy(caller('renamed'));
    await system.approvals.decide((await system.approvals.list())[0]!.id, { approve: true, by: 'operator' });
    await system.advance(200);
    late.resolve({ effect: 'deny' });
    await system.idle();
    await deploy(caller('calling'));
    expect(await logged()).toEqual(['DENIED']);
  });

  it('parks an actor whose running invoke is renamed, and gives it the result of its one call after a migration', async () => {
    let runs = 0;
    const tool = defineTool({ name: 'tool', input: z.object({}), run: () => ++runs });
    const onDone = { target: 'told', actions: log(({ event }) => event.output) };
    const caller = (src: string, settings?: Settings) => {
      const states = { calling: { invoke: { src, input: {}, onDone } }, told: {} };
      const config = { context: () => ({ log: [] }), initial: 'calling', states };
      return agentOf({}, { ...settings, machine: setup({ actors: { [src]: tool } }).createMachine(config as never) });
    };
    const { system, deploy, send, view } = await start(caller('unlock'), {
      policy: () => ({ effect: 'require_approval' }),
    });
    await send('begin');
    await deploy(caller('release'));
    await system.approvals.decide((await system.approvals.list())[0]!.id, { approve: true, by: 'operator' });
    await system.idle();
    expect(await view()).toMatchObject({ value: 'calling', parked: expect.stringContaining('the invoke `unlock`') });
    await deploy(caller('release', { version: 2, migrate: (stored) => stored }));
    expect(await view()).toMatchObject({ value: 'told', context: { log: [1] } });
    expect(runs).toBe(1);
  });

  it('keeps the actors and timers of an agent that is left out, for when it is back', async () => {
    const { system, deploy, view } = await waitingDoor();
    await deploy(agentOf({}, { name: 'b' }));
    await system.advance(HOUR);
    await deploy(door());
    expect(await system.stats()).toMatchObject({ timersFired: 1 });
    expect(await view()).toMatchObject({ value: 'locked', context: { log: [0] } });
  });

  it('does not start with a misspelt action, and names it', async () => {
    await expect(start(agentOf({ on: { x: { actions: 'lokc' } } }))).rejects.toThrow(/"lokc"/);
  });
});
