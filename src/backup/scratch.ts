import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { defaultCacheRoot } from '../store/jetstream/cache-folder.js';
import { type Database, databaseFile, openFile } from '../store/lmdb-files.js';

/** Runs `use` with a temporary database, for data that may not fit in the heap, and removes it afterwards. */
export async function* withScratch<Value>(use: (database: Database) => AsyncIterable<Value>): AsyncIterable<Value> {
  const folder = mkdtempSync(join(defaultCacheRoot(), 'import-'));
  const database = openFile(databaseFile(folder), { sync: false });
  try {
    yield* use(database);
  } finally {
    await database.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
