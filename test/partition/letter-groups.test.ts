import { defineAgent } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { expect, it, onTestFinished } from 'vitest';
import { createMachine } from 'xstate';
import { upTo } from '../support/systems.js';

const broken = () => {
  throw new Error('broken');
};
const sink = defineAgent({
  name: 'sink',
  supervision: { maxRestarts: 1000 },
  machine: createMachine({ on: { '*': { actions: broken } } }),
});

async function start(options: object = {}) {
  const system = await createTestSystem({ agents: [sink], logger: false, ...options });
  onTestFinished(() => system.stop());
  return system;
}

/** The stored counts must be what reading every letter gives, and each group must select just its letters. */
async function expectExact({ deadLetters }: Awaited<ReturnType<typeof start>>, total: number) {
  const counted = await deadLetters.count();
  expect(await deadLetters.count({ since: new Date(0) })).toEqual(counted);
  const ids: string[] = [];
  for (const { count, reason, latest, ...filter } of counted.groups) {
    const letters = await deadLetters.list(filter);
    expect([letters.length, (await deadLetters.count(filter)).total, letters.at(-1)!.time]).toEqual([
      count,
      count,
      latest,
    ]);
    ids.push(...letters.map(({ id }) => id));
  }
  expect([counted.total, ids.length, new Set(ids).size]).toEqual([total, total, total]);
  return counted.groups;
}

it('follows letters as they come and go, and through a restart', async () => {
  const system = await start();
  for (const n of upTo(12)) {
    await system.send('sink', `k${n % 5}`, { type: `t${n % 3}` });
    await system.advance(1000);
  }
  await system.deadLetters.discard((await system.deadLetters.list()).at(-1)!.id);
  await system.restart();
  expect((await expectExact(system, 11)).map(({ type, count }) => `${type} ${count}`)).toEqual([
    't1 4',
    't2 4',
    't0 3',
  ]);
  const during = { since: '2030-01-01T00:00:02Z', until: '2030-01-01T00:00:05Z' };
  expect(await system.deadLetters.discardAll(during)).toEqual({ count: 3, left: 0 });
  await expectExact(system, 8);
  await system.reloadPolicy({ caller: 'ana' });
  expect(system.announced.filter(({ type }) => type === 'callboard.audit.operation')).toMatchObject([
    { data: { outcome: 'discard' } },
    { data: { outcome: 'discardAll', input: { since: '2030-01-01T00:00:02.000Z', matched: 3 } } },
    { data: { outcome: 'reloadPolicy', caller: 'ana', agent: '', key: '' } },
  ]);
});

it('makes one group of more types than can be listed, and still counts each of them', async () => {
  const system = await start({ partitions: 1 });
  await Promise.all(upTo(300).map((n) => system.send('sink', 'k', { type: `t${n}` })));
  expect(await expectExact(system, 300)).toEqual([expect.not.objectContaining({ type: expect.anything() })]);
  for (const type of ['t1', 't300']) expect((await system.deadLetters.count({ type })).total).toBe(1);
  expect(await system.deadLetters.discardAll()).toEqual({ count: 300, left: 0 });
  await expectExact(system, 0);
});
