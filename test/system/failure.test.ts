import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CloudEvent } from 'callboard';
import { beforeAll, describe, expect, it } from 'vitest';
import { eventually, expectBalanced, type LoggedSystem, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture, seenBy } from './support.js';

const agents = fixture('faulty.js');

// One shard, so that every actor is a neighbour of the one that fails.
let system: LoggedSystem;
const announced: CloudEvent<string, any>[] = [];
beforeAll(async () => {
  system = await startSystem({ agents, workers: 1, shardHeapMb: 48 });
  system.subscribe('callboard.>', (event) => announced.push(event));
});

const step = (n: number, fault: object = {}) => ({ type: 'step', data: { n, ...fault } });
const deadLettersOf = async (key: string) => (await system.deadLetters.list()).filter((letter) => letter.key === key);

function newFuse(): { fault: string; fuse: string } {
  const fuse = join(scratchFolder(), 'fuse');
  writeFileSync(fuse, '');
  return { fault: 'exitOnce', fuse };
}

it.each([true, false])(
  'applies 1 to 1,000 once and in order when the worker dies at 500 (durable: %s)',
  async (durable) => {
    const target = durable ? system : await startSystem({ agents, workers: 1, durable });
    const fault = newFuse();
    const send = (n: number) => target.send('patient', 'thousand', step(n, n === 500 ? fault : {}));
    await Promise.all(upTo(300).map(send));
    const sent = upTo(700).map((n) => send(300 + n));
    expect(await target.inspect('patient', 'thousand')).toBeDefined();
    await target.idle();
    expect(await seenBy(target, 'patient', 'thousand')).toEqual(upTo(1000));
    await Promise.all(sent);
    expect(await target.stats()).toMatchObject({ processed: 1000, deadLettered: 0, pending: 0, shardRestarts: 1 });
  },
);

it.each([
  ['throws', 'patient', { fault: 'throw' }, 'a bug'],
  ['never ends', 'hasty', { fault: 'loop' }, 'more than 500 ms (turnTimeoutMs)'],
  ['fills the heap', 'patient', { fault: 'grow' }, 'passed 48 MiB (shardHeapMb)'],
  ['fills buffers', 'patient', { fault: 'growBuffers' }, 'grew by more than 256 MiB'],
  ['calls process.exit', 'patient', { fault: 'exit', code: 0 }, 'crashed its worker thread'],
])(
  'makes a dead letter of a turn that %s, at no cost to its neighbours',
  { tags: 'slow' },
  async (key, agent, fault, reason) => {
    const { restarts } = await system.stats();
    const neighbours = upTo(5).map((n) => `${key} ${n}`);
    await Promise.all(
      upTo(3).flatMap((n) => [
        ...neighbours.map((neighbour) => system.send('patient', neighbour, step(n))),
        system.send(agent, key, step(n, n === 2 ? fault : {})),
      ]),
    );
    await system.idle();
    expect(await seenBy(system, agent, key)).toEqual([1, 3]);
    for (const neighbour of neighbours) expect(await seenBy(system, 'patient', neighbour)).toEqual([1, 2, 3]);
    const letters = await deadLettersOf(key);
    expect(letters).toMatchObject([
      { code: 'TURN_FAILED', reason: expect.stringContaining(reason), event: { data: { n: 2 } } },
    ]);
    expect(announced.filter(({ data }) => data.key === key)).toMatchObject([
      { type: 'callboard.actor.failed', data: { agent, deadLetter: letters[0]!.id } },
    ]);
    const stats = await system.stats();
    expect(stats).toMatchObject({ restarts: restarts + 1, pending: 0 });
    expect(announced.filter(({ type }) => type === 'callboard.shard.restarted')).toHaveLength(stats.shardRestarts);
    expectBalanced(stats);
  },
);

it('times a turn from its start, not from when it was queued', { tags: 'slow' }, async () => {
  await Promise.all([
    system.send('patient', 'ahead', step(1, { fault: 'block', ms: 1200 })),
    system.send('hasty', 'queued', step(1, { fault: 'block', ms: 5 })),
  ]);
  expect(await seenBy(system, 'hasty', 'queued')).toEqual([1]);
});

it('logs a rejection that a turn leaves behind, and keeps the shard', async () => {
  const { shardRestarts } = await system.stats();
  await system.send('patient', 'late', step(1, { fault: 'rejectLater' }));
  await eventually(() => expect(system.logs).toContainEqual(expect.objectContaining({ reason: 'a late bug' })));
  await system.idle();
  expect(await system.stats()).toMatchObject({ shardRestarts });
});

it('serves other actors while a slow one works through a flood, all of which inspect then shows', {
  tags: 'slow',
}, async () => {
  const flood = upTo(200).map((n) => system.send('patient', 'slow', step(n, { fault: 'block', ms: 5 })));
  await system.send('patient', 'quick', step(1));
  expect(await seenBy(system, 'patient', 'quick')).toEqual([1]);
  expect((await system.stats()).pending).toBeGreaterThan(0);
  await Promise.all(flood);
  expect(await seenBy(system, 'patient', 'slow')).toEqual(upTo(200));
});

describe('a full mailbox', () => {
  async function fill(key: string, waitMs: number): Promise<void> {
    await Promise.all([
      system.send('narrow', key, { type: 'wait', data: waitMs }),
      ...upTo(3).map((n) => system.send('narrow', key, step(n))),
    ]);
  }

  it('holds back its own senders only, until their signal aborts', async () => {
    await fill('full', 600_000);
    const { accepted } = await system.stats();
    const abort = new AbortController();
    const held = system.send('narrow', 'full', step(4), { signal: abort.signal }).catch((error) => error);
    await system.send('narrow', 'roomy', step(1));
    abort.abort('tired of waiting');
    expect(await held).toBe('tired of waiting');
    expect(await system.inspect('narrow', 'full', { details: true })).toMatchObject({ value: 'waiting', mail: 3 });
    expect((await system.stats()).accepted - accepted).toBe(1);

    await system.send('narrow', 'full', { type: 'cancel' });
    await system.send('narrow', 'full', step(5));
    expect(await seenBy(system, 'narrow', 'full')).toEqual([5]);
    expect((await deadLettersOf('full')).map(({ code }) => code)).toEqual(['OVERTAKEN', 'OVERTAKEN', 'OVERTAKEN']);
  });

  it('lets senders go on when a shard is replaced while their mailbox is full', async () => {
    const fault = newFuse();
    await fill('orphaned', 600_000);
    await Promise.all([
      system.send('patient', 'bomb', step(1, fault)),
      system.send('narrow', 'orphaned', { type: 'cancel' }),
    ]);
    expect(existsSync(fault.fuse)).toBe(false);
    await system.send('narrow', 'orphaned', step(4), { signal: AbortSignal.timeout(10_000) });
    expect(await seenBy(system, 'narrow', 'orphaned')).toEqual([4]);
  });
});

it("gives a dead letter a stack into the agent's TypeScript source", async () => {
  const typed = await startSystem({ agents: fixture('typescript-agents.js'), workers: 1, durable: false });
  await typed.send('gate', 'k', { type: 'badge' });
  const [letter] = await typed.deadLetters.list();
  expect(letter!.stack).toMatch(/at admit \(.*typescript-agents\.ts:9:9\)/);
});
