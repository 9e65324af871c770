import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { Limiter, type Place } from '../../src/gate/limiter.js';
import { WaitingRoom } from '../../src/gate/waiting-room.js';
import { mustReach } from '../support/cases.js';
import { upTo } from '../support/systems.js';
import { held, start, unlockWith } from './support.js';

const byDoor = ({ input }: any) => input.door;

describe('concurrency by tenant', () => {
  it("holds each tenant to its limit, and gives a newcomer the next free slot, ahead of another's queue", async () => {
    const { runs, run } = held();
    const { go, system } = await start(unlockWith({ run, concurrency: { limit: 2, total: 3, by: byDoor } }));
    for (const door of ['a', 'b']) for (const n of upTo(5)) await go({ door }, `${door}${n}`);
    await go({ door: 'c' }, 'c');
    expect(runs.map(({ input }) => input.door).join('')).toBe('aab');
    for (const each of upTo(8)) {
      runs[each - 1]!.finish();
      await system.advance(0);
    }
    expect(runs.map(({ input }) => input.door).join('')).toMatch(/^aabbc[ab]{6}$/);
  });

  it('fails a call whose tenant cannot be told, and runs nothing', async () => {
    const { go, ends, system } = await start(unlockWith({ concurrency: { limit: 1, by: ({ input }: any) => input } }));
    await go();
    expect([await ends(), system.calls]).toEqual([
      [{ code: 'TOOL_EXCEPTION', message: expect.stringContaining('`concurrency.by` must return a string') }],
      [],
    ]);
  });

  it('never passes a limit, and leaves nobody waiting who could go', () => {
    const step = fc.tuple(fc.constantFrom('ask', 'ask', 'end', 'leave'), fc.constantFrom('a', 'b', 'c'), fc.nat());
    const reach = mustReach('waits for the whole limit', "waits for its tenant's");
    const holds = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
      const limiter = new Limiter(2, 3);
      const running: string[] = [];
      const waiting = new Map<Place, string>();
      for (const [what, tenant, pick] of steps) {
        if (what === 'end' && running.length > 0) limiter.release(running.splice(pick % running.length, 1)[0]!);
        const leaver = what === 'leave' && [...waiting.keys()][pick % waiting.size];
        if (leaver && waiting.delete(leaver)) leaver.waiter = undefined;
        if (what === 'ask' && limiter.take(tenant)) running.push(tenant);
        else if (what === 'ask') {
          const place = limiter.wait(tenant, { permitted: () => waiting.delete(place) && running.push(tenant) });
          waiting.set(place, tenant);
        }
        const count = (name: string) => running.filter((one) => one === name).length;
        expect(running.length <= 3 && count(tenant) <= 2).toBe(true);
        if (waiting.size > 0) reach(running.length === 3 ? 'waits for the whole limit' : "waits for its tenant's");
        for (const name of waiting.values()) expect(running.length === 3 || count(name) === 2).toBe(true);
      }
    });
    fc.assert(holds, { seed: 1, numRuns: 300 });
  });
});

describe('rateLimit', () => {
  const rateLimit = { limit: 2, perMs: 1000, by: byDoor };

  it('lets so many runs of each tenant begin in any period', async () => {
    const { go, system } = await start(unlockWith({ rateLimit }));
    const began = system.now();
    await go({ door: 'a' }, 'a0');
    await system.advance(900);
    for (const n of upTo(4)) await go({ door: 'a' }, `a${n}`);
    await go({ door: 'b' }, 'b');
    await system.advance(5000);
    const times = Object.fromEntries(system.calls.map(({ key, time }) => [key, time - began]));
    expect(times).toEqual({ a0: 0, a1: 900, b: 900, a2: 1000, a3: 1900, a4: 2000 });
  });

  it('does not limit how many run at once', async () => {
    const { runs, run } = held();
    const { go, system } = await start(unlockWith({ run, rateLimit }));
    for (const n of upTo(6)) await go({ door: 'a' }, `a${n}`);
    await system.advance(2000);
    expect(runs).toHaveLength(6);
  });

  it("that all tenants share is not used up by calls that wait for their own tenant's slot", async () => {
    const { runs, run } = held();
    const limits = { rateLimit: { limit: 3, perMs: 1000 }, concurrency: { limit: 1, by: byDoor } };
    const { go } = await start(unlockWith({ run, ...limits }));
    for (const n of upTo(6)) await go({ door: 'a' }, `a${n}`);
    await go({ door: 'b' }, 'b');
    expect(runs.map(({ input }) => input.door)).toEqual(['a', 'b']);
  });

  it('that all tenants share goes to them in turn', async () => {
    const limits = { rateLimit: { limit: 1, perMs: 30 }, concurrency: { limit: 50, by: byDoor } };
    const { go, system } = await start(unlockWith(limits));
    for (const n of upTo(10)) await go({ door: 'a' }, `a${n}`);
    await go({ door: 'b' }, 'b');
    await system.advance(60);
    expect(system.calls.map(({ key }) => key)).toEqual(['a1', 'a2', 'b']);
  });

  it('does not count a call that is denied or cancelled', async () => {
    const policy = ({ key }: any) => ({ effect: key.startsWith('no') ? 'deny' : 'allow' });
    const { go, system } = await start(unlockWith({ rateLimit }), { policy });
    for (const key of ['no1', 'no2', 'no3', 'a', 'b', 'c', 'd', 'e']) await go({ door: '7' }, key);
    await system.send('door', 'c', { type: 'alarm' });
    await system.advance(1000);
    expect(system.calls.map(({ key }) => key)).toEqual(['a', 'b', 'd', 'e']);
  });

  it('counts retries, and expires a call when its time is up, not when its turn comes', async () => {
    const run = () => Promise.reject(new Error('no'));
    const settings = { run, idempotent: true, validForMs: 5000, rateLimit: { limit: 2, perMs: 3_600_000 } };
    const { go, ends, system } = await start(unlockWith(settings));
    await go();
    await system.advance(1000);
    await go({ door: '8' }, 'late');
    await system.advance(6000);
    expect([system.calls.length, await ends(), await ends('late')]).toMatchObject([
      2,
      [{ code: 'OUTCOME_UNKNOWN' }],
      [{ code: 'EXPIRED' }],
    ]);
  });

  it.each([
    [{ rateLimit: { limit: 1 } }, '`perMs` is required'],
    [{ rateLimit: { limit: 1, per: 5 } }, 'unknown setting "per"'],
    [{ concurrency: { limit: 1 } }, '`by` is required'],
    [{ retryForMs: 1000 }, 'only an idempotent tool'],
  ])('refuses %j', (settings, problem) => expect(() => unlockWith(settings)).toThrow(problem));
});

describe('calls for which the gate has no room', () => {
  const input = z.object({ door: z.string(), memo: z.string() });
  const memo = 'x'.repeat(900_000);

  it("run once each and in order, and one tenant's do not wait for another's", { tags: 'slow' }, async () => {
    const { runs, run } = held();
    let asked = 0;
    const by = ({ input }: any) => ++asked && input.door;
    const { go, system } = await start(unlockWith({ run, input, concurrency: { limit: 1, by } }), { partitions: 3 });
    for (const door of ['a', 'b']) for (const n of upTo(25)) await go({ door, memo }, `${door}${n}`);
    await system.send('door', 'a23', { type: 'alarm' });
    const drain = async (door: string) => {
      for (const _ of upTo(25)) {
        runs.findLast(({ input }) => input.door === door)!.finish();
        await system.advance(0);
      }
      return system.calls.map(({ key }) => key).filter((key) => key.startsWith(door));
    };
    expect(await drain('b')).toEqual(upTo(25).map((n) => `b${n}`));
    expect(await drain('a')).toEqual(upTo(25).flatMap((n) => (n === 23 ? [] : `a${n}`)));
    // Those that came back from the store were looked at twice.
    expect(asked).toBeGreaterThan(60);
  });

  it('come back for everybody who waits for them, also when each has a tenant of its own', async () => {
    const calls = new Map(upTo(400).map((n) => [`c${n}`, { id: `c${n}`, tool: 't', key: `${n}`, input: memo }]));
    const store = { partitionOf: () => 0, waiting: async (_, ids) => ids.map((id) => calls.get(id)) };
    const inside: any[] = [];
    const enter = (call) => room.count(call, call.key, 1) ?? inside.push(call);
    const room = new WaitingRoom(store as any, { isPaused: () => false, readmit: enter });
    for (const call of calls.values() as any)
      room.hasRoom(call, call.key) ? enter(call) : room.leaveInStore(call, call.key);
    const waits = Promise.all(upTo(3).map(() => room.untilReadmitted()));
    const served: string[] = [];
    for (let call = inside.shift(); call; call = inside.shift()) {
      expect(inside.length).toBeLessThan(150);
      served.push(call.id);
      room.count(call, call.key, -1);
      await new Promise(setImmediate);
    }
    expect([served, await waits]).toEqual([[...calls.keys()], [true, true, true]]);
  });
});
