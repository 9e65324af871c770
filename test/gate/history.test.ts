import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createMachine, enqueueActions, fromCallback } from 'xstate';
import { z } from 'zod';
import { CallHistory, type PastCall } from '../../src/actor/call-history.js';
import { RecentCalls } from '../../src/gate/recent-calls.js';
import { Records } from '../../src/store/records.js';
import { NOTHING_FOLDED } from '../../src/store/store.js';
import { mustReach } from '../support/cases.js';
import { upTo } from '../support/systems.js';
import { start, unlockWith } from './support.js';

const HOUR_MS = 3_600_000;
const pay = () => unlockWith({ input: z.object({ amount: z.number(), memo: z.string() }) });
const allowIf = (allowed: boolean) => ({ effect: allowed ? 'allow' : 'deny' }) as const;

describe('a limit on recent calls', () => {
  it.each([
    ['recentCalls', ({ recentCalls }: any) => allowIf(recentCalls.length < 120)],
    ['recentCounts', ({ recentCounts }: any) => allowIf(recentCounts.unlock < 120)],
  ])('of 120 an hour, on %s, lets exactly 120 through, also across a restart', async (_, policy) => {
    const { go, system } = await start(unlockWith(), { policy });
    for (const n of upTo(150)) await (n === 100 ? system.restart() : go());
    expect(system.calls).toHaveLength(120);
    await system.advance(HOUR_MS);
    await go();
    expect(system.calls).toHaveLength(121);
  });

  it.each([600, 200_000])('of a sum holds, with memos of %i characters', async (length) => {
    const policy = ({ input, recentCalls }: any) =>
      allowIf(recentCalls.reduce((sum: number, call: any) => sum + call.input.amount, input.amount) <= 100);
    const { go, system } = await start(pay(), { policy });
    for (const _ of upTo(8)) await go({ amount: 25, memo: 'x'.repeat(length) });
    expect(system.calls).toHaveLength(4);
  });

  it('does not count a start that was decided for a call that had been cancelled meanwhile', async () => {
    const actors = { tool: unlockWith({ input: z.unknown() }), line: fromCallback(() => {}) };
    const calling = { invoke: { src: 'tool', onDone: 'idle', onError: 'idle' }, on: { cancel: 'idle' } };
    // The callback keeps the actor's history at the gate.
    const chart = { invoke: { src: 'line' }, initial: 'idle', states: { idle: { on: { go: 'calling' } }, calling } };
    const agents = [defineAgent({ name: 'a', machine: createMachine(chart, { actors }) })];
    let cancels = 1;
    const policy = async ({ tool, recentCounts }: any) => {
      if (tool === 'unlock' && cancels-- > 0) {
        void system.send('a', 'k', { type: 'cancel' });
        await sleep(20);
      }
      return allowIf(recentCounts[tool] < 1);
    };
    const system = await createTestSystem({ agents, policy, toolWaitMs: 0 });
    for (const _ of upTo(3)) {
      await system.send('a', 'k', { type: 'go' });
      await sleep(30);
    }
    const trail = await system.audit.list({ tool: 'unlock' });
    expect(trail.map(({ outcome }) => outcome)).toEqual(['cancelled', 'allow', 'started', 'succeeded', 'deny']);
  });

  it('holds for 300 calls that one turn makes', async () => {
    const tool = unlockWith();
    const spawnAll = enqueueActions(({ enqueue }) => {
      for (const n of upTo(300)) enqueue.spawnChild('tool', { id: `c${n}`, input: { door: `${n}` } });
    });
    const machine = createMachine({ on: { go: { actions: spawnAll }, 'xstate.error.*': {} } }, { actors: { tool } });
    const policy = ({ recentCalls }: any) => allowIf(recentCalls.length < 120);
    const system = await createTestSystem({ agents: [defineAgent({ name: 'a', machine })], policy, toolWaitMs: 0 });
    await system.send('a', 'k', { type: 'go' });
    expect(system.calls).toHaveLength(120);
  });

  it('denies where it reads a history that is too large, even if it catches the error, and nowhere else', async () => {
    const policy = ({ input, recentCalls, recentCounts }: any) => {
      try {
        return allowIf(input.amount === 0 ? recentCounts.unlock < 12 : recentCalls.length < 1000);
      } catch {
        return allowIf(true);
      }
    };
    const { go, ends } = await start(pay(), { policy });
    for (const _ of upTo(10)) await go({ amount: 0, memo: 'x'.repeat(900_000) });
    for (const amount of [1, 0, 0, 0]) await go({ amount, memo: '' });
    expect((await ends()).slice(10)).toEqual([
      { code: 'DENIED', message: expect.stringMatching(/more than 8388608 bytes.*recentCounts/) },
      { output: 'opened' },
      { output: 'opened' },
      { code: 'DENIED', message: 'the policy denies the call' },
    ]);
  });
});

describe('the stored history', () => {
  function open() {
    const records = new Records(0, { number: 0, commits: [] }, NOTHING_FOLDED);
    const env = { time: HOUR_MS };
    return { records, env, history: new CallHistory(records, env as any, { add() {} } as any) };
  }
  const call = { tool: 'a' } as any;

  it('has exactly the calls of the last hour, and leaves nothing behind', () => {
    const step = fc.tuple(
      fc.constantFrom('a', 'b'),
      fc.constantFrom(0, 1000, HOUR_MS / 8),
      fc.constantFrom(1, 300, 2000),
    );
    const reach = mustReach('a call that is over an hour old');
    const holds = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
      const { records, env, history } = open();
      const all: PastCall[] = [];
      for (const [tool, waitMs, length] of steps) {
        env.time += waitMs;
        const recent = all.filter(([, at]) => at > env.time - HOUR_MS);
        if (recent.length < all.length) reach('a call that is over an hour old');
        const counts = new RecentCalls(JSON.parse(history.headOf('x/k')));
        counts.viewFor(call, env.time);
        expect(counts.countsFor(call, env.time).a).toBe(recent.filter(([name]) => name === 'a').length);
        const list = new RecentCalls(history.read('x/k', true)).viewFor(call, env.time).read();
        expect(list.map(({ tool, timeMs }) => [tool, timeMs])).toEqual(recent.map(([name, at]) => [name, at]));
        const next: PastCall = [tool, env.time, JSON.stringify('"[]}'.repeat(length / 4))];
        expect([history.add('x/k', all.length + 1, next), history.add('x/k', all.length, next)]).toEqual([false, true]);
        all.push(next);
      }
      env.time += HOUR_MS;
      history.expire('x/k');
      expect([...records.table('recentCalls').ordered(), ...records.table('olderCalls').ordered()]).toEqual([]);
    });
    fc.assert(holds, { seed: 1, numRuns: 60 });
  });

  it('does not give a count that format 1 has cut at 100 as if it were whole', () => {
    const { records, env, history } = open();
    const past = upTo(100).map((n) => ({ id: `c${n}`, tool: 'a', timeMs: HOUR_MS - 100 + n, input: {} }));
    records.table('recentCalls').put('x/k', JSON.stringify(past));
    history.add('x/k', 100, ['b', env.time, '{}']);
    const countsAt = (time: number) => {
      const recent = new RecentCalls(history.read('x/k', true));
      recent.viewFor(call, time);
      return recent.countsFor(call, time);
    };
    expect([countsAt(env.time), countsAt(2 * HOUR_MS - 99)]).toEqual([
      { a: Number.MAX_SAFE_INTEGER, b: 1 },
      { a: 99, b: 1 },
    ]);
  });

  it("reads format 1's, and counts it as incomplete while a call whose input was dropped is recent", () => {
    const { records, env, history } = open();
    const past = [null, { amount: 5 }].map((input, n) => ({ id: `c${n}`, tool: 'a', timeMs: HOUR_MS - 10 + n, input }));
    records.table('recentCalls').put('x/k', JSON.stringify(past));
    const viewAt = (time: number) => new RecentCalls(history.read('x/k', true)).viewFor(call, time);
    expect(viewAt(env.time).atHand).toBe(false);
    expect(viewAt(2 * HOUR_MS - 10).read()).toMatchObject([{ input: { amount: 5 } }]);
  });
});
