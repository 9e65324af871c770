import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { everyCrashPoint } from '../../src/testing/index.js';
import { agentOf, fail, fragile, HOUR, log, start } from './support.js';

describe('supervision', () => {
  it('applies both good events of bad, good, bad, good, and keeps nothing of the bad', async () => {
    const { system, send, logged } = await start(fragile());
    await Promise.all([send('bad'), send('good', 1), send('bad'), send('good', 2)]);
    expect(await logged()).toEqual([1, 2]);
    const letter = { code: 'TURN_FAILED', agent: 'a', key: 'k', stack: expect.stringContaining('support.ts') };
    expect(await system.deadLetters.list()).toMatchObject([letter, letter]);
    expect(await system.stats()).toMatchObject({ accepted: 4, processed: 2, deadLettered: 2, restarts: 2, pending: 0 });
  });

  it('names a schema that cannot be checked in a turn', async () => {
    const { system, send } = await start(fragile({ events: { good: z.number().refine(async () => true) } }));
    await send('good', 1);
    const reason = expect.stringContaining('the schema of "good" has an `async` check');
    expect(await system.deadLetters.list()).toMatchObject([{ code: 'INVALID_DATA', reason }]);
  });

  it('applies 1 to 1,000 once and in order, wherever the process dies', async () => {
    const numbers = Array.from({ length: 1000 }, (_, index) => index + 1);
    await everyCrashPoint({ agents: [fragile()] }, async (system) => {
      for (const half of [numbers.slice(0, 500), numbers.slice(500)]) {
        await Promise.all(half.map((data) => system.send('a', 'k', { type: 'good', data })));
      }
      expect((await system.inspect('a', 'k'))?.context).toEqual({ log: numbers });
    });
  });

  it('begins again from the initial state under `restart`', async () => {
    const { send, logged, announced } = await start(fragile({ supervision: { strategy: 'restart' } }));
    await Promise.all([send('good', 1), send('bad'), send('good', 2)]);
    expect(await logged()).toEqual([2]);
    expect(announced('actor.restarted')).toMatchObject([{ agent: 'a', key: 'k' }]);
  });

  it('takes no more under `stop`, also after a restart, until a dead letter is replayed', async () => {
    const { system, send, view, codes, announced } = await start(fragile({ supervision: { strategy: 'stop' } }));
    await Promise.all([send('good', 1), send('bad')]);
    await system.restart();
    await send('good', 2);
    expect(await view()).toMatchObject({ stopped: true, context: { log: [1] } });
    expect(await codes()).toEqual(['TURN_FAILED', 'ACTOR_STOPPED']);
    expect(announced('actor.stopped')).toHaveLength(1);
    await system.deadLetters.replay((await system.deadLetters.list())[1]!.id);
    await send('good', 3);
    expect((await view())?.context.log).toEqual([1, 2, 3]);
  });

  it('backs off past the intensity: its mail waits in order, and its neighbours go on', async () => {
    const { system, send, logged, announced } = await start(
      fragile({ supervision: { maxRestarts: 2, backoffMs: 1000 } }),
      { partitions: 1 },
    );
    for (let times = 0; times < 3; times++) await send('bad');
    await Promise.all([send('good', 1), send('good', 2), send('good', 3, 'neighbour')]);
    const [first, second, third] = announced('actor.failed').map((data) => (data as { backoffMs: number }).backoffMs);
    expect([first, second]).toEqual([0, 0]);
    await system.restart();
    await system.advance(third! - 1);
    expect([await logged(), await logged('neighbour')]).toEqual([undefined, [3]]);
    await system.advance(1);
    expect(await logged()).toEqual([1, 2]);
  });

  it('doubles the backoff up to its limit, with jitter, and forgets it after a good turn', async () => {
    const { system, send, announced } = await start(
      fragile({ supervision: { maxRestarts: 0, backoffMs: 100, maxBackoffMs: 400 } }),
    );
    await Promise.all(['bad', 'bad', 'bad', 'bad', 'good', 'bad'].map((type) => send(type)));
    await system.idle();
    const shares = [100, 200, 400, 400, 100].map(
      (most, index) => (announced('actor.failed')[index] as { backoffMs: number }).backoffMs / most,
    );
    expect(shares.filter((share) => !(share >= 0.5 && share <= 1))).toEqual([]);
    expect(new Set(shares).size).toBeGreaterThan(1);
  });

  it('does not count failures that lie further apart than the period', async () => {
    const { system, send, announced } = await start(fragile({ supervision: { maxRestarts: 1, withinMs: 1000 } }));
    await send('bad');
    await system.advance(1000);
    await send('bad');
    expect(announced('actor.failed')).toMatchObject([{ backoffMs: 0 }, { backoffMs: 0 }]);
  });

  it('tells a supervising agent of each failure, and not one that takes every subject', async () => {
    const watcher = (name: string, subject: string) =>
      agentOf({ on: { '*': { actions: log() } } }, { name, subscribe: [subject] });
    const { system, send } = await start([fragile(), watcher('boss', 'callboard.actor.failed'), watcher('all', '>')]);
    await send('bad');
    const [{ id }] = (await system.deadLetters.list()) as [{ id: string }];
    expect((await system.inspect('boss', 'a/k'))?.context.log).toMatchObject([{ key: 'k', deadLetter: id }]);
    expect(await system.actors({ agent: 'all' })).toEqual([]);
  });

  it("under `restart` makes a timer's failed turn one dead letter, and does not fire it again", async () => {
    const on = { after: { 10: { target: 'off', actions: fail } } };
    const states = { off: { on: { begin: 'on' } }, on };
    const { system, send, codes, view } = await start(
      agentOf({ initial: 'off', states }, { supervision: { strategy: 'restart' } }),
    );
    await send('begin');
    await system.advance(HOUR);
    await system.restart({ downtimeMs: HOUR });
    expect(await codes()).toEqual(['TURN_FAILED']);
    expect(await view()).toMatchObject({ status: 'active', value: 'off', context: { log: [] } });
  });
});

describe('dead letters', () => {
  it('are applied once when replayed under fixed code, wherever the process dies', async () => {
    await everyCrashPoint({ agents: [fragile()] }, async (system) => {
      await system.send('a', 'k', { type: 'bad', data: 1 });
      await system.restart({ agents: [agentOf({ on: { bad: { actions: log() } } })] });
      await system.deadLetters.replay((await system.deadLetters.list())[0]!.id);
      expect((await system.inspect('a', 'k'))?.context).toEqual({ log: [1] });
      expect(await system.deadLetters.list()).toEqual([]);
    });
  });

  it('are replaced when a replay fails, and gone when discarded', async () => {
    const { system, send } = await start(fragile());
    await send('bad');
    const [first] = await system.deadLetters.list();
    await system.deadLetters.replay(first!.id);
    const [second, ...rest] = await system.deadLetters.list();
    expect([second?.event, rest]).toEqual([first?.event, []]);
    await expect(system.deadLetters.replay(first!.id)).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await system.deadLetters.discard(second!.id);
    await system.restart();
    expect(await system.deadLetters.list()).toEqual([]);
  });

  it('are listed oldest first across partitions, a page at a time', async () => {
    const { system, send } = await start(fragile());
    for (const key of 'abcde') await send('bad', undefined, key).then(() => system.advance(1));
    const page = await system.deadLetters.list({ limit: 2 });
    const rest = await system.deadLetters.list({ after: page[1]!.id });
    expect([page, rest].map((letters) => letters.map(({ key }) => key).join(''))).toEqual(['ab', 'cde']);
  });

  it('are made once for a repeated event that has no key, and again when its replay fails', async () => {
    const agent = fragile({ subscribe: ['in'], events: { good: z.string() }, key: ({ data }) => data as string });
    const { system, codes } = await start(agent);
    for (let times = 0; times < 2; times++) await system.publish('in', { type: 'good', id: 'same', data: 1 });
    expect(await codes()).toEqual(['INVALID_DATA']);
    await system.deadLetters.replay((await system.deadLetters.list())[0]!.id);
    expect(await codes()).toEqual(['INVALID_DATA']);
  });
});
