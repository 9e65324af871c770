import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, fsyncSync, linkSync, openSync, renameSync, rmSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import type { RootDatabase, Transaction } from 'lmdb';
import { CallboardError, messageOf } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';
import { checkFile } from './check-file.js';

export type Database = RootDatabase<Buffer, Buffer>;

/** Options for a read. All the reads that are given one transaction see the store at the same instant. */
export interface ReadView {
  transaction?: Transaction;
}

/** Ordered keys and values in an LMDB file. Writes must be made inside the callback of `writeTo`. */
export interface KeyValues {
  /** The result is valid only until the next read. */
  get(key: Buffer): Buffer | undefined;
  /** From `start` up to `end`, which is left out. */
  range(start: Buffer, end: Buffer, reverse: boolean): Iterable<{ key: Buffer; value: Buffer }>;
  put(key: Buffer, value: Buffer): unknown;
  remove(key: Buffer): unknown;
  /** Lets reads see the latest write. */
  refresh(): void;
}

/**
 * A result of `getBinaryFast` is typed as a Buffer, but is never an ordinary one. A small value is at the start of a
 * shared Buffer whose `length` is overwritten, while its `byteLength` is not. From 16 MiB it is a plain Uint8Array, whose
 * `toString` lists numbers. `get` and `getRange` need none of this: they return copies.
 */
export const sizedBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export const plainFile = (database: Database, view: ReadView = {}): KeyValues => ({
  get(key) {
    const bytes = database.getBinaryFast(key);
    return bytes && sizedBuffer(bytes);
  },
  range: (start, end, reverse) => database.getRange({ start, end, reverse, ...view }),
  put: (key, value) => database.put(key, value),
  remove: (key) => database.remove(key),
  refresh: () => database.resetReadTxn(),
});

const MAP_BYTES = 16 * 2 ** 30;
/** Each of up to 128 shards holds a reader or a few, as do the host and the command line. LMDB's default is 126. */
const MAX_READERS = 1024;

export const databaseFile = (dataDir: string): string => join(dataDir, 'store.mdb');

/** Where a compaction writes the file anew. See `live-file.ts`. */
export const draftOf = (file: string): string => `${file}.compacting`;

export const inodeOf = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.ino;

export interface OpenOptions {
  readOnly?: boolean | undefined;
  sync?: boolean | undefined;
  noSync?: boolean | undefined;
}

const REOPENS = 20;
const REOPEN_AFTER_MS = 5;

/** Opens the file, and creates it or rolls it back first if need be. Throws if it is damaged. */
export function openDatabase(file: string, { readOnly = false, sync = true } = {}): Database {
  if (!readOnly && !existsSync(file)) createFile(file);
  if (checkFile(file).needsRollback) rollBack(file);
  // A compaction in another process renames the file and then its table of readers, and a reader must get a true pair.
  for (let reopens = readOnly ? REOPENS : 0; ; reopens--) {
    const inode = inodeOf(file);
    const isBetween = !existsSync(draftOf(file)) && existsSync(`${draftOf(file)}-lock`);
    const database = openFile(file, { readOnly, sync });
    if (reopens === 0 || (!isBetween && inode === inodeOf(file))) return database;
    void database.close();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, REOPEN_AFTER_MS);
  }
}

/**
 * LMDB makes an empty file and then fills it, so a crash between the two would leave what looks like a store that lost
 * its bytes. The file therefore gets its name only once it is on the disk.
 */
function createFile(file: string): void {
  const draft = `${file}.${randomUUID()}`;
  try {
    // With nothing read or written, `close` has finished when it returns.
    void openFile(draft).close();
    const fd = openSync(draft, 'r+');
    try {
      fsyncSync(fd);
      // Unlike a rename, a link never replaces the file of another process that starts at the same moment.
      linkSync(draft, file);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).syscall !== 'link') throw error;
    } finally {
      closeSync(fd);
    }
    // Some file systems have no links.
    if (!existsSync(file)) renameSync(draft, file);
  } finally {
    for (const path of [draft, `${draft}-lock`]) rmSync(path, { force: true });
  }
}

/** LMDB goes back to the last flushed commit only when it opens a file for writing, with `overlappingSync`. */
function rollBack(file: string): void {
  try {
    void openFile(file, { sync: false }).close();
  } catch (cause) {
    const problem = `the store ${file} must go back to its last flushed commit, and cannot: ${messageOf(cause)}`;
    throw new CallboardError('STORE_FAILED', `${problem}. Open it, or a copy, with the right to write.`, { cause });
  }
}

/** Opens without `checkFile`. Use it for a file that this process has open already, or a new one that may be lost. */
export function openFile(path: string, { readOnly = false, sync = true, noSync = false }: OpenOptions = {}): Database {
  return loadDependency<typeof import('lmdb')>('lmdb').open<Buffer, Buffer>({
    path,
    maxReaders: MAX_READERS,
    encoding: 'binary',
    keyEncoding: 'binary',
    readOnly,
    // A large map costs only address space. A small one would be outgrown, and the library keeps each old map, whose
    // pages then count twice as resident. Windows is left out because it would make the file itself this large.
    ...(process.platform !== 'win32' && { mapSize: MAP_BYTES }),
    // With `sync`, a commit resolves once it is on the disk. Without, it resolves first and is flushed right after.
    overlappingSync: !sync,
    noSync,
    // With this on, a failed commit also rejects a promise of the library's own, which ends the process.
    eventTurnBatching: false,
  });
}

/** Makes the writes of `write` in one transaction, on a thread of the library's. */
export async function writeTo(database: Database, where: string, write: () => void): Promise<void> {
  try {
    await database.batch(write);
  } catch (error) {
    // The library's own error says only that the commit failed. The reason is in a promise on it.
    const cause = await Promise.resolve((error as { commitError?: unknown }).commitError).then(
      () => error,
      (reason: unknown) => reason,
    );
    // With `overlappingSync`, `close` waits for the last commit to be flushed, which a failed one never is. This commit
    // changes nothing, so it succeeds on a full disk too, and takes the failed one's place.
    await Promise.allSettled([(async () => database.remove(UNUSED_KEY))()]);
    throw new CallboardError('STORE_FAILED', `cannot write to ${where}: ${reasonOf(cause)}`, { cause });
  }
}

function reasonOf(error: unknown): string {
  const { code } = error as { code?: unknown };
  // LMDB reports a write that was cut short as an I/O error.
  if (code === constants.errno.EIO)
    return 'no space is left on the disk, the file is too large, or the disk is failing.';
  // After a system error's own words, the library repeats the last note that it made, about anything.
  return typeof code === 'number' && code > 0 ? `${messageOf(error).split(':')[0]}.` : messageOf(error);
}

// A key is one of these bytes, then the partition, then a commit's number or a record's table and key.
const META = 1;
const LOG = 2;
const FOLD_NUMBER = 3;
export const RECORD = 4;

const UNUSED_KEY = Buffer.of(0xfe);
export const META_KEY = Buffer.of(META);
export const RELEASES_KEY = Buffer.of(5);
export const foldNumberKey = (partition: number): Buffer => Buffer.of(FOLD_NUMBER, partition);

export function logKey(partition: number, number: number): Buffer {
  const key = Buffer.of(LOG, partition, 0, 0, 0, 0, 0, 0);
  key.writeUIntBE(number, 2, 6);
  return key;
}

export const logNumberOf = (key: Buffer): number => key.readUIntBE(2, 6);
export const logRange = (partition: number) => ({ start: logKey(partition, 0), end: logKey(partition, 2 ** 48 - 1) });
