import fc from 'fast-check';
import { expect, it } from 'vitest';
import { encodeLines, forEachLine, line, sortable } from '../../src/store/lines.js';
import type { FoldedRecords } from '../../src/store/store.js';
import { Table } from '../../src/store/table.js';
import { mustReach } from '../support/cases.js';

type Change = [table: string, key: string, value: string | null];

function changesIn(bytes: Uint8Array): Change[] {
  const changes: Change[] = [];
  forEachLine(bytes, (...change) => changes.push(change));
  return changes;
}

const byKey = (records: Iterable<[string, string]>) => [...records].sort(([a], [b]) => (a < b ? -1 : 1));

it('a table acts as a map at each stage of a fold', () => {
  const key = fc.constantFrom('a', 'aa', 'b', 'c', 'd');
  const step = fc.oneof(
    fc.tuple(key, fc.option(fc.json({ maxDepth: 0 }), { freq: 3 })),
    fc.constantFrom('commit', 'fold'),
  );
  const property = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), key, (steps, after) => {
    const stored = new Map<string, string>();
    const folded: FoldedRecords = {
      get: (_partition, _table, name) => stored.get(name),
      scan: (_partition, _table, from, reverse) =>
        reverse
          ? byKey(stored)
              .filter(([name]) => name < from)
              .reverse()
          : byKey(stored).filter(([name]) => name > from),
      refresh() {},
    };
    const table = new Table('a', 0, folded);
    const model = new Map<string, string>();
    const apply = (to: Map<string, string>, name: string, value: string | null) =>
      value === null ? to.delete(name) : to.set(name, value);
    let safe = new Map<string, string>();
    let inFlight: { model: Map<string, string>; fold: Change[] | undefined } | undefined;
    for (const next of steps) {
      if (typeof next === 'object') {
        if (next[1] === null) table.delete(next[0]);
        else table.put(next[0], next[1]);
        apply(model, ...next);
      } else if (inFlight) {
        const { fold } = inFlight;
        for (const [, name, value] of fold ?? []) apply(stored, name, value);
        table.committed(fold !== undefined);
        safe = inFlight.model;
        inFlight = undefined;
      } else {
        table.takeChanges();
        inFlight = {
          model: new Map(model),
          fold: next === 'fold' ? changesIn(encodeLines([table.takeFold()])) : undefined,
        };
      }
      expect(table.asCommitted().get(after)).toBe(safe.get(after));
      expect([...table.asCommitted().ordered(after)]).toEqual(byKey(safe).filter(([name]) => name > after));
      expect(table.get(after)).toBe(model.get(after));
      expect(byKey(table.ordered())).toEqual(byKey(model));
      expect([...table.ordered(after)]).toEqual(byKey(model).filter(([name]) => name > after));
      expect([...table.ordered(after, true)].reverse()).toEqual(byKey(model).filter(([name]) => name < after));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

it('reads back the lines of a commit, wherever they lie in a buffer', () => {
  const escaped = fc.string({ unit: 'binary' }).map((text) => JSON.stringify(text).slice(1, -1));
  const change = fc.tuple(fc.constantFrom('a', 'd'), escaped, fc.option(escaped));
  const property = fc.property(fc.array(change), (changes) => {
    const bytes = Buffer.from(`\t\n${changes.map((parts) => line(...parts)).join('')}\t`);
    expect(changesIn(bytes.subarray(2, -1))).toEqual(changes);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

it('reads any bytes as one change a line, or says that they are cut short', () => {
  const reach = mustReach('whole', 'cut short');
  const property = fc.property(fc.array(fc.oneof(fc.constantFrom(9, 10), fc.nat(255))), (numbers) => {
    const read = () => changesIn(Uint8Array.from(numbers));
    if (numbers.length > 0) reach(numbers.at(-1) === 10 ? 'whole' : 'cut short');
    if ((numbers.at(-1) ?? 10) === 10) expect(read()).toHaveLength(numbers.filter((byte) => byte === 10).length);
    else expect(read).toThrow('cut short');
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

it('writes numbers as keys that sort as they do', () => {
  const property = fc.property(fc.maxSafeNat(), fc.maxSafeNat(), (a, b) => sortable(a) < sortable(b) === a < b);
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
