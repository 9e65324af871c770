import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { orderOf } from '../../src/store/key-order.js';
import { line } from '../../src/store/lines.js';
import { FoldedFiles } from '../../src/store/lmdb-records.js';
import { Records } from '../../src/store/records.js';
import type { Commit, OpenFolded, Store } from '../../src/store/store.js';

export interface OpenStore {
  store: Store;
  close?(): Promise<void>;
  /** By default its records are in an LMDB file. */
  openFolded?: OpenFolded;
  /** For a store that outlives its process: opens it again, once it is closed. */
  reopen?(): Promise<OpenStore>;
}

type Changes = Record<string, string | null>;

const PARTITIONS = 128;

/** What every store must do. `create` makes an empty one with 128 partitions. */
export function storeContract(create: () => Promise<OpenStore>): void {
  async function open() {
    let current = await create();
    let files = new FoldedFiles();
    const close = () => files.close().then(() => current.close?.());
    onTestFinished(close);
    async function recordsOf(partition: number) {
      const log = await current.store.load(partition);
      return new Records(partition, log, (current.openFolded ?? files.open)(log.file, log.checked));
    }
    return {
      recordsOf,
      commit: (...commits: Commit[]) => current.store.commit(commits),
      load: (partition: number) => current.store.load(partition),
      contents: async (partition: number) => Object.fromEntries((await recordsOf(partition)).table('actors').ordered()),
      async restart() {
        if (!current.reopen) return;
        await close();
        files = new FoldedFiles();
        current = await current.reopen();
      },
    };
  }

  function commitOf(partition: number, number: number, changes: Changes, fold = false): Commit {
    const text = Object.entries(changes).map(([key, value]) => line('a', key, value));
    const bytes = new TextEncoder().encode(text.join(''));
    return { partition, number, bytes, fold: fold ? bytes : undefined, cursor: 0 };
  }

  it('has nothing in a new partition', async () => {
    expect(await (await open()).load(0)).toMatchObject({ number: 0, commits: [] });
  });

  it('applies commits in order, each partition its own', async () => {
    const store = await open();
    const partitions = [0, 1, PARTITIONS - 1];
    const written = Array.from({ length: 260 }, (_, index) =>
      partitions.map((partition) =>
        commitOf(partition, index + 1, { k: `${partition} é ${index}`, [`k${index}`]: '' }),
      ),
    );
    for (const group of written) await store.commit(...group);
    await store.restart();
    for (const partition of partitions) {
      expect((await store.load(partition)).number).toBe(260);
      const each = Object.fromEntries(written.map((_, index) => [`k${index}`, '']));
      expect(await store.contents(partition)).toEqual({ k: `${partition} é 259`, ...each });
    }
  });

  it.each([false, true])('changes nothing when a commit is written again (fold: %s)', async (fold) => {
    const store = await open();
    await store.commit(commitOf(0, 1, { a: '1' }));
    const second = commitOf(0, 2, { a: '2', b: '2' }, fold);
    await store.commit(second);
    const before = await store.load(0);
    await store.commit(second);
    expect(await store.load(0)).toEqual(before);
    expect(await store.contents(0)).toEqual({ a: '2', b: '2' });
  });

  it("lets a fold stand for its own partition's log, and numbers on from it", async () => {
    const store = await open();
    await store.commit(commitOf(0, 1, { a: 'old', b: 'old' }), commitOf(1, 1, { a: 'neighbour' }));
    await store.commit(commitOf(0, 2, { a: 'folded', b: 'folded', c: 'folded' }, true));
    await store.commit(commitOf(0, 3, { a: 'again', b: null, c: 'folded' }, true));
    await store.restart();
    expect((await store.load(0)).number).toBe(3);
    await store.commit(commitOf(0, 4, { c: null, d: 'later' }));
    expect((await store.load(0)).commits.length).toBeLessThanOrEqual(2);
    expect([await store.contents(0), await store.contents(1)]).toEqual([
      { a: 'again', d: 'later' },
      { a: 'neighbour' },
    ]);
  });

  it('takes commits to different partitions at the same time', async () => {
    const store = await open();
    const partitions = [0, 1, 2, 3];
    await Promise.all(
      partitions.map(async (partition) => {
        for (let number = 1; number <= 20; number++) {
          await store.commit(commitOf(partition, number, { n: `${number}` }, (number + partition) % 3 === 0));
        }
      }),
    );
    for (const partition of partitions) expect(await store.contents(partition)).toEqual({ n: '20' });
  });

  it('keeps a record of the largest size', async () => {
    const store = await open();
    const big = 'x'.repeat(8 * 2 ** 20);
    await store.commit(commitOf(0, 1, { big }), commitOf(1, 1, { big }, true));
    await store.restart();
    for (const partition of [0, 1]) expect((await store.contents(partition)).big === big).toBe(true);
  });

  it('under Records, acts as a map through commits, folds and crashes', async () => {
    const store = await open();
    const keys = [
      'a',
      'ab',
      'b',
      'é',
      '\u{1f6aa}',
      '\uff21',
      '扉'.repeat(600),
      'k'.repeat(601),
      `${'k'.repeat(3000)}1`,
      `${'k'.repeat(3000)}2`,
    ];
    const place = fc.oneof(
      fc.record({ table: fc.constant('actors' as const), key: fc.constantFrom(...keys) }),
      fc.record({ table: fc.constant('deadLetters' as const), key: fc.constantFrom('1', '10', '2', '3', 'z') }),
    );
    const step = fc.oneof(
      { weight: 4, arbitrary: fc.record({ place, value: fc.option(fc.json({ maxDepth: 1 }), { freq: 3 }) }) },
      { weight: 3, arbitrary: fc.constantFrom('commit', 'commit', 'fold', 'crash') },
    );
    const sorted = (records: Iterable<[string, string]>) => [...records].sort(([a], [b]) => (a < b ? -1 : 1));
    let partition = 0;
    let folds = 0;
    const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 50 }), async (steps) => {
      let records = await store.recordsOf(partition++);
      let model = { actors: new Map<string, string>(), deadLetters: new Map<string, string>() };
      let safe = structuredClone(model);
      let inFlight = false;
      for (const next of steps) {
        if (typeof next === 'object') {
          const { table, key } = next.place;
          if (next.value === null) records.table(table).delete(key);
          else records.table(table).put(key, next.value);
          if (next.value === null) model[table].delete(key);
          else model[table].set(key, next.value);
        } else if (next === 'crash') {
          records = await store.recordsOf(records.partition);
          model = structuredClone(safe);
          inFlight = false;
        } else if (inFlight) {
          records.committed();
          inFlight = false;
        } else {
          const commit = records.takeCommit(0, next === 'fold' ? -Infinity : Infinity);
          await store.commit(commit);
          if (commit.fold) folds++;
          safe = structuredClone(model);
          inFlight = true;
        }
        for (const key of keys) expect(records.table('actors').get(key)).toBe(model.actors.get(key));
        expect(sorted(records.table('actors').ordered())).toEqual(sorted(model.actors));
        const later = sorted(model.deadLetters).filter(([key]) => key > '1');
        expect([...records.table('deadLetters').ordered('1')]).toEqual(later);
        const inOrder = [...model.actors].sort(([a], [b]) => (orderOf(a) < orderOf(b) ? -1 : 1));
        expect([...records.table('actors').ordered(inOrder[0]?.[0])]).toEqual(inOrder.slice(1));
        expect(new Map(records.table('actors').walk())).toEqual(model.actors);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 20, endOnFailure: true });
    expect(folds).toBeGreaterThan(10);
  });
}
