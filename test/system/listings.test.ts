// @module-tag slow
import { describe, expect, it } from 'vitest';
import { cli, fromRoot } from '../cli/child.js';
import { handlerOf, serve, tokenOf } from '../http/support.js';
import { scratchFolder, startSystem, upTo } from '../support/systems.js';

const agents = fromRoot('test/system/fixtures/large.js');

/** Each page, until one is empty. */
async function pagesOf<Item>(list: (after: string | undefined) => Promise<Item[]>, afterOf: (item: Item) => string) {
  const pages: Item[][] = [];
  for (let page = await list(undefined); page.length > 0; page = await list(afterOf(page.at(-1)!))) pages.push(page);
  return pages;
}

describe('a list that is larger than a page', () => {
  const options = { agents, sync: false, workers: 1, partitions: 128, shardHeapMb: 96 };
  const keys = upTo(80).map((number) => `k${1000 + number}`);

  it('gives each dead letter once, in short pages, and leaves the shard alive', async () => {
    const system = await startSystem(options);
    for (const key of keys) await system.send('doc', key, { type: 'fill', data: 'x'.repeat(250_000) });
    const pages = await pagesOf(
      (after) => system.deadLetters.list({ after }),
      ({ id }) => id,
    );
    expect(pages.length).toBeGreaterThan(1);
    expect(pages.flat().map(({ key }) => key)).toEqual(keys);
    expect(await system.deadLetters.list({ limit: Infinity })).toHaveLength(keys.length);
    expect(await system.stats()).toMatchObject({ shardRestarts: 0 });
  }, 120_000);

  it('does the same for actors, and the command line goes on past a short page however it reaches them', async () => {
    const dataDir = scratchFolder();
    const system = await startSystem({ ...options, dataDir });
    for (const key of keys) await system.send('doc', key, { type: 'fill', data: 500_000 });
    const pages = await pagesOf(
      (after) => system.actors({ agent: 'doc', after }),
      ({ key }) => key,
    );
    expect(pages.map(({ length }) => length)).toEqual([68, 12]);
    expect(pages.flat().map(({ key }) => key)).toEqual(keys);
    expect(await system.stats()).toMatchObject({ shardRestarts: 0 });

    async function expectFirst70(...where: string[]): Promise<void> {
      const env = { CALLBOARD_TOKEN: tokenOf('view') };
      const { actors, more } = (await cli(['inspect', '--limit', '70', '--stale', '--json', ...where], { env })).json();
      expect([actors.map(({ key }: { key: string }) => key), more]).toEqual([keys.slice(0, 70), true]);
    }
    await expectFirst70('--data-dir', dataDir);
    await expectFirst70('--url', await serve(handlerOf(system)));
    await system.stop();
    await expectFirst70('--data-dir', dataDir);
  }, 120_000);
});

describe('pages of actors', () => {
  const keys = ['', 'a', 'a/b', 'b"\n', 'é', 'Ｘ', '😀', 'Ｘ😀', '😀Ｘ', ...upTo(4).map((n) => `${n}`.repeat(1000))];

  it.each([true, false])('hold each actor once, whatever its key (durable: %s)', async (durable) => {
    const options = { agents, durable, partitions: 2, dataDir: scratchFolder() };
    let system = await startSystem(options);
    for (const [index, key] of keys.entries()) {
      // A stop moves records from the log to keys of their own, so the pages are of both kinds.
      if (durable && index % 5 === 1) system = await system.stop().then(() => startSystem(options));
      for (const agent of ['doc', 'doc.draft', 'doc2']) await system.send(agent, key, { type: 'fill', data: 1 });
    }
    const own = await pagesOf(
      (after) => system.actors({ agent: 'doc', after, limit: 1 }),
      ({ key }) => key,
    );
    expect(
      own
        .flat()
        .map(({ key }) => key)
        .sort(),
    ).toEqual(keys.toSorted());
    const all = await pagesOf(
      (after) => system.actors({ after, limit: 2 }),
      ({ agent, key }) => `${agent}/${key}`,
    );
    expect(all.flat()).toEqual(await system.actors());
    expect(all.flat()).toHaveLength(keys.length * 3);
    await expect(system.actors({ after: 'a' })).rejects.toThrow('`after` must be the last row');
  });
});
