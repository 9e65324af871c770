import type { System, SystemOptions } from 'callboard';
import { beforeEach, describe, expect, it } from 'vitest';
import { useServer } from '../cluster/support.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture } from './support.js';

const rig = useServer();
beforeEach(() => rig.reset());

const SMALL = { agents: fixture('sizes.js'), workers: 1, partitions: 2, shardHeapMb: 64 };
const embedded = (more: Partial<SystemOptions> = {}) => startSystem({ ...SMALL, sync: false, ...more });
const onJetStream = (more: Partial<SystemOptions> = {}) => rig.node({ ...SMALL, ...more });
const temporary = (more: Partial<SystemOptions> = {}) => startSystem({ ...SMALL, durable: false, ...more });
const timeout = 180_000;

async function expectUnharmed(system: System<any>, stats: object): Promise<void> {
  await system.idle();
  expect(await system.stats()).toMatchObject({ shardRestarts: 0, deadLettered: 0, ...stats });
}

describe.each([
  ['the embedded store', embedded],
  ['JetStream', onJetStream],
  ['a temporary store', temporary],
])('a shard with a heap of 64 MiB, on %s,', (_, start) => {
  it('takes events that make twice as much state as its heap holds', { tags: 'slow', timeout }, async () => {
    const system = await start();
    await Promise.all(upTo(1300).map((n) => system.send('crowd', `k${n}`, { type: 'grow', data: 100_000 })));
    await expectUnharmed(system, { processed: 1300 });
    expect((await system.inspect('crowd', 'k1'))?.context.text).toHaveLength(100_000);
  });

  it('keeps more audit records than its heap holds', { tags: 'slow', timeout }, async () => {
    const system = await start();
    await Promise.all(upTo(1200).map((n) => system.send('crowd', 'k', { type: 'note', data: n === 1 ? 1 : 60_000 })));
    await expectUnharmed(system, { processed: 1200 });
    expect(await system.audit.list({ limit: 1 })).toMatchObject([{ input: 'x' }]);
  });
});

it.each([
  ['the embedded store', embedded],
  ['JetStream', onJetStream],
  ['a temporary store', temporary],
])('slows turns that emit twice as much as the heap holds, with %s', { tags: 'slow', timeout }, async (_, start) => {
  const system = await start();
  let heard = 0;
  system.subscribe('noise', () => heard++);
  await Promise.all(upTo(640).map(() => system.send('crowd', 'k', { type: 'shout', data: 200_000 })));
  await expectUnharmed(system, { processed: 640 });
  expect(heard).toBe(640);
});

describe('one turn that tells very many actors', () => {
  it('becomes one dead letter, by a limit that it names, if that is more than the heap should hold', async () => {
    const system = await embedded();
    await system.send('crowd', 'desk', { type: 'tellAll', data: { count: 10_000, bytes: 10_000 } });
    await expectUnharmed(system, { processed: 0, deadLettered: 1 });
    expect((await system.deadLetters.list())[0]).toMatchObject({ reason: expect.stringContaining('shardHeapMb') });
  });

  it('leaves the long chains of other actors alone', { tags: 'slow', timeout }, async () => {
    const system = await embedded({ shardHeapMb: 512, partitions: 1 });
    await system.send('crowd', 'relay', { type: 'step', data: { left: 300 } });
    await eventually(async () => expect((await system.inspect('crowd', 'relay'))?.context.steps).toBeGreaterThan(20));
    await system.send('crowd', 'desk', { type: 'tellAll', data: { count: 20_000, bytes: 1000 } });
    await expectUnharmed(system, { processed: 20_302 });
  });
});

it.each([
  ['an outbox', 0],
  ["a slow actor's mailbox", 0.2],
])('ends a loop that doubles at each hop into %s, and no chain beside it', { tags: 'slow', timeout }, async (_, ms) => {
  const system = await embedded({ shardHeapMb: 256, partitions: 1 });
  await system.send('crowd', 'relay', { type: 'step', data: { left: 300 } });
  await system.send('crowd', 'cell', { type: 'split', data: { ms, text: 'x'.repeat(500) } });
  await system.idle();
  expect((await system.inspect('crowd', 'relay'))?.context.steps).toBe(300);
  expect((await system.deadLetters.list({ limit: 1 }))[0]).toMatchObject({ key: 'cell', code: 'LIMIT_EXCEEDED' });
  expect((await system.stats()).shardRestarts).toBe(0);
});

it("counts a deploy's new timer from the deploy, though the system stops before it reaches the actor", {
  tags: 'slow',
  timeout,
}, async () => {
  const options = { dataDir: scratchFolder(), partitions: 1 };
  const keys = upTo(20_000).map((n) => `k${n}`);
  const before = await embedded(options);
  await Promise.all(keys.map((key) => before.send('crowd', key, { type: 'grow', data: 1 })));
  await before.stop();
  const agents = fixture('sizes-with-timer.js');
  await (await embedded({ ...options, agents })).stop();
  const stoppedAt = Date.now();
  const later = await embedded({ ...options, agents });
  const views = await Promise.all(
    ['k1', 'k9999', 'k20000'].map((key) => later.inspect('crowd', key, { details: true })),
  );
  const deadlines = new Set(views.map((view) => Date.parse(view!.timers![0]!.at)));
  expect([...deadlines]).toEqual([expect.toSatisfy((at) => at <= stoppedAt + 3_600_000)]);
});
