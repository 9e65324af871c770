import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readSlice } from '../../src/partition/listings.js';
import { newMeta } from '../../src/partition/meta.js';
import type { Slice } from '../../src/partition/slice.js';
import { sortable } from '../../src/store/lines.js';
import { Records } from '../../src/store/records.js';
import { NOTHING_FOLDED } from '../../src/store/store.js';
import { MAX_PAGE_BYTES, type Readable, readPage } from '../../src/system/operations/listings.js';
import { eachItem } from '../../src/system/operations/paging.js';
import type { ListOptions } from '../../src/system/operations/system.js';
import { upTo } from '../support/systems.js';

type Row = { id: string };

/** Partitions with audit records, which note each slice that they are asked for. */
function trail(count: number) {
  const partitions = upTo(count).map((number) => number - 1);
  const all = partitions.map((partition) => new Records(partition, { number: 0, commits: [] }, NOTHING_FOLDED));
  const slices: { slice: Slice; continued: boolean }[] = [];
  let stamp = 0;
  const from: Readable = {
    program: { partitions },
    sender: { checkActor() {} },
    input: {
      async run(partition, command: any) {
        const slice = readSlice({ records: all[partition]!, time: 0, meta: newMeta(), summarize: String }, command);
        slices.push({ slice, continued: command.continued === true });
        return slice;
      },
    },
  };
  return {
    slices,
    add(partition: number, length: number, tool = 'unlock'): string {
      const id = `${sortable(++stamp)}-${partition}`;
      all[partition]!.table('audit').put(id, JSON.stringify({ id, tool, input: 'x'.repeat(length) }));
      return id;
    },
    list: (page: ListOptions = {}, newest = false) =>
      readPage<Row>(from, { op: 'listAudit', newest, filter: { tool: 'unlock' } }, page),
  };
}

const idsOf = (rows: Row[]): string[] => rows.map(({ id }) => id);
const bytesOf = ({ items }: Slice): number => items.reduce((sum, [, text]) => sum + text.length, 0);

describe('a page that is merged from partitions', () => {
  it('is full, in order and skips nothing, however the records are sized and spread', { tags: 'slow' }, async () => {
    const record = fc.record({
      partition: fc.oneof(fc.constant(0), fc.nat(127)),
      length: fc.constantFrom(0, 0, 10_000, 100_000),
      matches: fc.boolean(),
    });
    const records = fc.array(record, { maxLength: 150, size: 'max' });
    await fc.assert(
      fc.asyncProperty(records, fc.integer({ min: 1, max: 60 }), fc.boolean(), async (given, limit, newest) => {
        const { add, list } = trail(128);
        const wanted = given.flatMap(({ partition, length, matches }) => {
          const id = add(partition, length, matches ? 'unlock' : 'other');
          return matches ? [id] : [];
        });
        if (newest) wanted.reverse();
        for (let start = 0; start <= wanted.length; start += limit) {
          const page = await list({ limit, after: wanted[start - 1] }, newest);
          expect(idsOf(page)).toEqual(wanted.slice(start, start + limit));
        }
      }),
      { numRuns: 30 },
    );
  });

  it('takes from 128 partitions little more than it holds', { tags: 'slow' }, async () => {
    const { add, list, slices } = trail(128);
    const ids = upTo(256).map((number) => add(number % 128, 400_000));
    const page = await list();
    expect(idsOf(page)).toEqual(ids.slice(0, Math.ceil(MAX_PAGE_BYTES / 400_000)));
    expect(slices.reduce((sum, { slice }) => sum + bytesOf(slice), 0)).toBeLessThan(MAX_PAGE_BYTES * 1.1);
  });

  it('takes few more items than its limit, so that paging costs in proportion to the list', async () => {
    const { add, list, slices } = trail(16);
    for (const number of upTo(20_000)) add(number % 16, 0);
    expect(await list()).toHaveLength(1000);
    expect(slices.flatMap(({ slice }) => slice.items).length).toBeLessThan(2000);
  });

  it('searches a long trail a piece at a time, and gives up when its signal aborts', async () => {
    const { add, list, slices } = trail(1);
    for (const _ of upTo(2000)) add(0, 10_000, 'other');
    const rare = add(0, 0);
    expect(idsOf(await list())).toEqual([rare]);
    expect(slices.splice(0).length).toBeGreaterThan(4);

    const giveUp = new AbortController();
    const search = list({ signal: giveUp.signal });
    giveUp.abort(new Error('gave up'));
    await expect(search).rejects.toThrow('gave up');
    expect(slices).toHaveLength(1);
  });

  it('skips no record that is added while it is being gathered', async () => {
    const { add, list } = trail(2);
    const before = upTo(5).map(() => add(0, 500_000));
    const gathering = list();
    const meanwhile = [add(1, 0), add(0, 0)];
    const page = await gathering;
    expect(idsOf([...page, ...(await list({ after: page.at(-1)!.id }))])).toEqual([...before, ...meanwhile]);
  });
});

it('comes to an end when it takes each item of a list that keeps growing', async () => {
  const { add, list } = trail(1);
  const seen: Row[] = [];
  const growing = (page: ListOptions) => {
    add(0, 0);
    return list(page);
  };
  for await (const row of eachItem(growing)) if (seen.push(row) > 10) break;
  expect(seen).toHaveLength(1);
});
