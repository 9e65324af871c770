import { describe } from 'vitest';
import { LmdbStore } from '../../src/store/lmdb.js';
import { databaseFile, openDatabase } from '../../src/store/lmdb-files.js';
import { MemoryStore } from '../../src/testing/memory-store.js';
import { scratchFolder } from '../support/systems.js';
import { type OpenStore, storeContract } from './contract.js';

async function openLmdb(folder: string, sync: boolean): Promise<OpenStore> {
  const database = openDatabase(databaseFile(folder), { sync });
  return {
    store: new LmdbStore(database, folder),
    close: () => database.close(),
    reopen: () => openLmdb(folder, sync),
  };
}

describe('the memory store', () =>
  storeContract(async () => {
    const store = new MemoryStore();
    return { store, openFolded: store.openFolded };
  }));

describe.each([true, false])('the embedded store (sync: %s)', (sync) =>
  storeContract(() => openLmdb(scratchFolder(), sync)),
);
