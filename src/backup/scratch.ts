import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { defaultCacheRoot } from '../store/jetstream/cache-folder.js';
import { type Database, databaseFile, openFile } from '../store/lmdb-files.js';

/** Gives what `use` makes with a database of its own, which is removed afterwards. It holds what the heap could not. */
export async function* withScratch<BundleEntry>(
  use: (database: Database) => AsyncIterable<BundleEntry>,
): AsyncIterable<BundleEntry> {
  const folder = mkdtempSync(join(defaultCacheRoot(), 'import-'));
  const database = openFile(databaseFile(folder), { sync: false });
  try {
    yield* use(database);
  } finally {
    await database.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
