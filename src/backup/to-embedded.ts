import { CallboardError, messageOf } from '../base/errors.js';
import { type FolderLock, lockFolder } from '../store/folder-lock.js';
import { beginImport, initialize, LmdbStore } from '../store/lmdb.js';
import { databaseFile, openDatabase } from '../store/lmdb-files.js';
import { CommitWriter } from './commit-writer.js';
import type { Imported } from './contents.js';

/** Fills a folder that has no system, or only an import that was interrupted. */
export async function importToEmbedded({ heading: { partitions }, pieces }: Imported, dataDir: string): Promise<void> {
  let lock: FolderLock | undefined;
  try {
    lock = await lockFolder(dataDir, () => openDatabase(databaseFile(dataDir)));
    lock.server.on('connection', (socket) => socket.destroy());
    beginImport(lock.database, dataDir);
    const store = new LmdbStore(lock.database, dataDir);
    // Each commit is written as a fold, so that the first start has no log to hold in memory.
    const writer = new CommitWriter(partitions, (commit) =>
      store.commit([{ ...commit, fold: commit.bytes, cursor: 0 }]),
    );
    for await (const piece of pieces) await ('table' in piece ? writer.put(piece) : writer.carry(piece));
    await writer.finish();
    initialize(lock.database, partitions, writer.carried);
  } catch (cause) {
    if (cause instanceof CallboardError) throw cause;
    throw new CallboardError('STORE_FAILED', `cannot import into ${dataDir}: ${messageOf(cause)}`, { cause });
  } finally {
    await lock?.database.close();
    lock?.release();
  }
}
