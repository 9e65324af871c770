import { mkdirSync } from 'node:fs';
import type { Server } from 'node:net';
import { resolve } from 'node:path';
import { CallboardError, messageOf } from '../errors.js';
import { DEFAULT_PARTITIONS } from '../router/partition-of.js';
import { type FolderLock, lockFolder } from '../store/folder-lock.js';
import { carriedInput, initialize, LmdbStore, storedPartitions, upgrade } from '../store/lmdb.js';
import { type Database, databaseFile, openDatabase } from '../store/lmdb-files.js';
import { MemoryStore } from '../store/memory.js';
import type { Store } from '../store/store.js';
import { DEFAULT_DATA_DIR, type ResolvedOptions } from './options.js';

/** A store, with what a system needs to know about it. */
export interface Storage {
  store: Store;
  partitions: number;
  /** For the embedded store: its folder, and the socket on which the command line finds this system. */
  folder?: { path: string; server: Server };
  /** The first partition's outputs up to this number are input that a backup brought. */
  carried?: number;
  close(): Promise<void>;
}

export function memoryStorage({ partitions = DEFAULT_PARTITIONS }: ResolvedOptions): Storage {
  return { store: new MemoryStore(), partitions, close: async () => {} };
}

export async function embeddedStorage(options: ResolvedOptions): Promise<Storage> {
  const path = resolve(options.dataDir ?? DEFAULT_DATA_DIR);
  let database: Database | undefined;
  let lock: FolderLock | undefined;
  const close = async (): Promise<void> => {
    await database?.close();
    lock?.release();
  };
  try {
    // The folder holds every actor's state, and its socket gives control of the system.
    mkdirSync(path, { recursive: true, mode: 0o700 });
    lock = await lockFolder(path, () => {
      database = openDatabase(databaseFile(path), { sync: options.sync });
      return database;
    });
    const stored = storedPartitions(database!, path);
    const partitions = stored ?? options.partitions ?? DEFAULT_PARTITIONS;
    if (stored === undefined) initialize(database!, partitions);
    if (partitions !== (options.partitions ?? partitions)) {
      throw new CallboardError(
        'STORE_INCOMPATIBLE',
        `the store in ${path} has ${partitions} partitions, not ${options.partitions}. Leave \`partitions\` out.`,
      );
    }
    upgrade(database!);
    const folder = { path, server: lock.server };
    return { store: new LmdbStore(database!, path), partitions, folder, carried: carriedInput(database!), close };
  } catch (error) {
    await close();
    if (error instanceof CallboardError) throw error;
    throw new CallboardError('STORE_FAILED', `cannot open the store in ${path}: ${messageOf(error)}`, { cause: error });
  }
}
