import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { startProgram } from '../support/programs.js';
import { scratchFolder, startSystem, upTo } from '../support/systems.js';
import { contextOf, fixture, nodeCommand, seenBy, startHost } from './support.js';

const SEED = Number(process.env.KILL_SEED ?? 1);
const KILLS = Number(process.env.KILLS ?? 4);
const origins = upTo(6).map((n) => `o${n}-`);

/** Every stage of the chain has had each origin's numbers once and in order, up to the same number. Returns the least. */
async function expectWholeChain(dataDir: string): Promise<number> {
  const system = await startSystem({ agents: fixture('chain.js'), dataDir, workers: 1 });
  await system.idle();
  const third = await contextOf(system, 'third', 'all');
  expect(third.faults).toEqual([]);
  for (const origin of origins) {
    const whole = { last: { [origin]: third.last[origin] }, faults: [] };
    expect(await contextOf(system, 'first', origin)).toMatchObject(whole);
    expect(await contextOf(system, 'second', `after ${origin}`)).toMatchObject(whole);
  }
  expect(await system.deadLetters.list()).toEqual([]);
  await system.stop();
  return Math.min(...Object.values<number>(third.last));
}

it.each([true, false])(
  `loses and repeats nothing through kills at random points (sync: %s, seed ${SEED})`,
  { tags: 'slow', timeout: KILLS * 15_000 },
  async (sync) => {
    const dataDir = scratchFolder();
    // Few partitions and large events, so that the kills fall among folds too.
    const settings = { dataDir, origins, sync, partitions: 2, loadBytes: 60_000 };
    const plan = fc.record({
      after: fc.integer({ min: 1, max: 60 }),
      lateMs: fc.nat(15),
      workers: fc.integer({ min: 1, max: 2 }),
    });
    let acknowledged = 0;
    for (const { after, lateMs, workers } of fc.sample(fc.noBias(plan), {
      seed: SEED + Number(sync),
      numRuns: KILLS,
    })) {
      const from = acknowledged + 1;
      const { signal, lines, stderr } = await startProgram(
        nodeCommand('producer.js', { ...settings, workers, from, to: 1e9 }),
        {
          onLine(line, child) {
            if (Number(line) === acknowledged + after) setTimeout(() => child.kill('SIGKILL'), lateMs);
          },
        },
      ).ended;
      expect({ signal, stderr }).toEqual({ signal: 'SIGKILL', stderr: '' });
      acknowledged = Number(lines.at(-1));
    }
    expect(await expectWholeChain(dataDir)).toBeGreaterThanOrEqual(acknowledged);
  },
);

it('rejects waiting calls with the cause when writes fail, and loses nothing that it acknowledged', {
  tags: 'slow',
}, async () => {
  const dataDir = scratchFolder();
  const settings = { dataDir, origins, workers: 1, loadBytes: 10_000 };
  const limited = ['sh', '-c', 'ulimit -f 4096 && exec "$@"', 'sh'];
  const failed = await startProgram([...limited, ...nodeCommand('producer.js', { ...settings, from: 1, to: 1e9 })])
    .ended;
  const cause = expect.stringMatching(/cannot write to .*(too large|no space)/i);
  expect(JSON.parse(/^\{.*/m.exec(failed.stderr)?.[0] ?? 'null'), failed.stderr).toEqual({
    code: 'STORE_FAILED',
    message: cause,
    inspect: 'STORE_FAILED',
    ready: false,
    problems: [cause],
  });
  expect(failed.code, failed.stderr).toBe(0);

  const from = Number(failed.lines.at(-1)) + 1;
  await startProgram(nodeCommand('producer.js', { ...settings, from, to: from + 20 })).ended;
  expect(await expectWholeChain(dataDir)).toBe(from + 20);
});

it("gives the sender's turn as `acceptedAt()` for a tell, a broadcast, an emit and an ask that a kill delayed", async () => {
  const dataDir = scratchFolder();
  const send = [['sender', 's', { type: 'go', data: join(scratchFolder(), 'killed') }]];
  expect((await startHost({ agents: './late.js', dataDir, send, hold: true }).ended).signal).toBe('SIGKILL');
  const killedAt = Date.now();
  const system = await startSystem({ agents: fixture('late.js'), dataDir, workers: 1 });
  await system.idle();
  const seen = await seenBy(system, 'door', 'k');
  expect(seen.map(({ acceptedAt, sentAt }) => acceptedAt - sentAt)).toEqual([0, 0, 0, 0]);
  expect(seen.every(({ acceptedAt, now }) => acceptedAt <= killedAt && now > killedAt)).toBe(true);
});

it('makes a dead letter of an event that kills the whole process, though its producer keeps sending it', {
  tags: 'slow',
}, async () => {
  const dataDir = scratchFolder();
  const step = (n: number, fault?: string) => ['patient', 'k', { type: 'step', id: `${n}`, data: { n, fault } }];
  const settings = { agents: './faulty.js', dataDir, send: [step(1), step(2, 'killProcess'), step(3)] };
  const ends: unknown[] = [];
  while (ends.length < 6 && ends.at(-1) !== 0) {
    const { code, signal } = await startHost(settings).ended;
    ends.push(signal ?? code);
  }
  expect(ends).toEqual(['SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGKILL', 0]);

  const system = await startSystem({ agents: fixture('faulty.js'), dataDir, workers: 1 });
  expect(await seenBy(system, 'patient', 'k')).toEqual([1, 3]);
  expect(await system.deadLetters.list()).toMatchObject([
    { event: { id: '2' }, reason: expect.stringContaining('the process died during this turn') },
  ]);
});
