import { CallboardError, messageOf } from '../base/errors.js';
import { CarriedBlocks } from '../store/carried-blocks.js';
import { type FolderLock, lockFolder } from '../store/folder-lock.js';
import { beginImport, initialize, LmdbStore } from '../store/lmdb.js';
import { databaseFile, openDatabase } from '../store/lmdb-files.js';
import { BLOCK_BYTES, CommitWriter } from './commit-writer.js';
import type { Imported } from './contents.js';

/** Fills a folder that has no system, or only an import that was interrupted. */
export async function importToEmbedded(
  { heading: { partitions, releases }, pieces }: Imported,
  dataDir: string,
): Promise<void> {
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
    const blocks = new CarriedBlocks(lock.database, dataDir, partitions);
    let block = '';
    async function endBlock(): Promise<void> {
      if (block !== '') await blocks.add(`[${block.slice(1)}]`);
      block = '';
    }
    for await (const piece of pieces) {
      if ('table' in piece) await writer.put(piece);
      else if ('unsent' in piece) await writer.carry(piece.unsent);
      else block += `,${JSON.stringify(piece.unread)}`;
      if (block.length >= BLOCK_BYTES) await endBlock();
    }
    await endBlock();
    await writer.finish();
    await store.saveReleases(releases);
    initialize(lock.database, partitions, writer.carried);
  } catch (cause) {
    if (cause instanceof CallboardError) throw cause;
    throw new CallboardError('STORE_FAILED', `cannot import into ${dataDir}: ${messageOf(cause)}`, { cause });
  } finally {
    await lock?.database.close();
    lock?.release();
  }
}
