import { forEachLine, line } from '../../src/store/lines.js';
import type { FoldedRecords } from '../../src/store/store.js';

/** Records, by their partition and their table's letter, and then by key. */
export type Rows = Map<string, Map<string, string>>;

/** The rows after some commits. Those that were given stay as they are, for whoever still reads them. */
export function applied(before: Rows, partition: number, commits: readonly Uint8Array[]): Rows {
  const rows = new Map(before);
  for (const bytes of commits) {
    forEachLine(bytes, (letter, key, value) => {
      const name = `${partition}${letter}`;
      if (rows.get(name) === before.get(name)) rows.set(name, new Map(before.get(name)));
      if (value === null) rows.get(name)!.delete(key);
      else rows.get(name)!.set(key, value);
    });
  }
  return rows;
}

/** One partition's records, in order. */
export function linesOf(rows: Rows, partition: number): string[] {
  const own = [...rows].filter(([name]) => name.slice(0, -1) === `${partition}`);
  return own.flatMap(([name, table]) => Array.from(table, ([key, value]) => line(name.slice(-1), key, value))).sort();
}

/** As LMDB's, it goes on seeing what it saw until it is refreshed. */
export function readerOf(latest: () => Rows): FoldedRecords {
  let rows = latest();
  const all = (partition: number, table: string) => [...(rows.get(`${partition}${table}`) ?? [])];
  return {
    get: (partition, table, key) => rows.get(`${partition}${table}`)?.get(key),
    scan: (partition, table, from, reverse = false) =>
      all(partition, table)
        .filter(([key]) => (reverse ? key < from : key > from))
        .sort(([a], [b]) => (a < b === reverse ? 1 : -1)),
    refresh: () => {
      rows = latest();
    },
  };
}
