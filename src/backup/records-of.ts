import { type Records, TABLES } from '../store/records.js';
import type { StoredRecord } from './contents.js';

type TableName = keyof typeof TABLES;

const IN_ORDER: readonly TableName[] = ['deadLetters', 'audit'];

/** A partition's records. */
export function* recordsOf(records: Records): Iterable<StoredRecord> {
  const { partition } = records;
  for (const name of Object.keys(TABLES) as TableName[]) {
    const table = records.table(name);
    for (const [key, value] of IN_ORDER.includes(name) ? table.ordered() : table.all())
      yield { partition, table: table.letter, key, value };
  }
}
