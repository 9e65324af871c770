import { createHash, randomUUID } from 'node:crypto';
import { closeSync, existsSync, fsyncSync, linkSync, openSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { RootDatabase, Transaction } from 'lmdb';
import { CallboardError, messageOf } from '../errors.js';
import { loadDependency } from '../lazy.js';
import { checkFile } from './check-file.js';
import type { FoldedRecords } from './store.js';

export type Database = RootDatabase<Buffer, Buffer>;

/** With a transaction, reads of ranges are of one instant. */
export interface Snapshot {
  transaction?: Transaction;
}

const MAP_BYTES = 16 * 2 ** 30;
/** Each of up to 128 shards holds a reader or a few, as do the host and the command line. LMDB's default is 126. */
const MAX_READERS = 1024;

export const databaseFile = (dataDir: string): string => join(dataDir, 'store.mdb');

/** Refuses a damaged file. `checked` spares a shard the check of a file that its host has open. */
export function openDatabase(dataDir: string, { readOnly = false, sync = true, checked = false } = {}): Database {
  const file = databaseFile(dataDir);
  if (!readOnly && !existsSync(file)) createFile(file);
  if (!checked && checkFile(file).needsRollback) rollBack(file);
  return openFile(file, { readOnly, sync });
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

function openFile(path: string, { readOnly = false, sync = true } = {}): Database {
  return loadDependency<typeof import('lmdb')>('lmdb').open<Buffer, Buffer>({
    path,
    maxReaders: MAX_READERS,
    encoding: 'binary',
    keyEncoding: 'binary',
    readOnly,
    // Only address space. The library keeps each map that the file outgrows, and their pages count again as resident.
    // Windows would make the file itself this large.
    ...(process.platform !== 'win32' && { mapSize: MAP_BYTES }),
    // A commit is on the disk when its promise resolves; with `sync` off it is with the system, and follows at once.
    overlappingSync: !sync,
    // With this on, a failed commit also rejects a promise of the library's own, which ends the process.
    eventTurnBatching: false,
  });
}

// A key is one of these bytes, then the partition, then a commit's number or a record's table and key.
const META = 1;
const LOG = 2;
const FOLD_NUMBER = 3;
const RECORD = 4;

export const META_KEY = Buffer.of(META);

export const foldNumberKey = (partition: number): Buffer => Buffer.of(FOLD_NUMBER, partition);

export function logKey(partition: number, number: number): Buffer {
  const key = Buffer.of(LOG, partition, 0, 0, 0, 0, 0, 0);
  key.writeUIntBE(number, 2, 6);
  return key;
}

export const logNumberOf = (key: Buffer): number => key.readUIntBE(2, 6);

export const logRange = (partition: number) => ({ start: logKey(partition, 0), end: logKey(partition, 2 ** 48 - 1) });

// LMDB takes keys of 1,978 bytes. A longer one is stored under its hash, with the key itself in front of the value.
const MAX_PLAIN_KEY_LENGTH = 600;
const HASHED = '\x7f\t';

const storedName = (key: string): string =>
  key.length > MAX_PLAIN_KEY_LENGTH ? HASHED + createHash('sha256').update(key).digest('base64') : key;

/** Sorts after every key that begins with a letter or a digit, unless that is stored under its hash. */
export const BEFORE_LONG_KEYS = HASHED;

/**
 * A string that JavaScript sorts as LMDB sorts the key. LMDB compares UTF-8, where a character beyond U+FFFF comes last.
 * JavaScript compares UTF-16, where the surrogates of such a character come before U+E000, so they trade places here.
 */
export function orderOf(key: string): string {
  return storedName(key).replace(/[\ud800-\uffff]/g, (unit) =>
    String.fromCharCode(unit.charCodeAt(0) + (unit < '\ue000' ? 0x2000 : -0x800)),
  );
}

export function recordKey(partition: number, table: string, key: string): Buffer {
  const bytes = Buffer.from(`  ${table}${storedName(key)}`);
  bytes[0] = RECORD;
  bytes[1] = partition;
  return bytes;
}

export function recordValue(key: string, value: string): Buffer {
  return Buffer.from(key.length > MAX_PLAIN_KEY_LENGTH ? `${key}\t${value}` : value);
}

/**
 * `getBinaryFast` is typed as giving a Buffer, but never gives an ordinary one. A small value is at the start of a shared
 * Buffer whose `length` is overwritten, while its `byteLength` is not. From 16 MiB it is a plain Uint8Array over the
 * file's map, whose `toString` lists numbers. `get` and `getRange` copy either kind into a true Buffer.
 */
function textOf(bytes: Uint8Array): string {
  const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return buffer.toString('utf8', 0, bytes.length);
}

export function foldedRecordsOf(database: Database, snapshot: Snapshot = {}): FoldedRecords {
  return {
    get(partition, table, key) {
      const bytes = database.getBinaryFast(recordKey(partition, table, key));
      const value = bytes && textOf(bytes);
      return key.length > MAX_PLAIN_KEY_LENGTH ? value?.slice(key.length + 1) : value;
    },
    *scan(partition, table, from, reverse = false) {
      const end = Buffer.of(RECORD, partition, table.charCodeAt(0) + (reverse ? 0 : 1));
      for (const record of database.getRange({ start: recordKey(partition, table, from), end, reverse, ...snapshot })) {
        const key = record.key.toString('utf8', 3);
        const value = record.value.toString();
        if (key.startsWith(HASHED)) yield value.split('\t') as [string, string];
        else if (key !== from) yield [key, value];
      }
    },
    *within(partition, table, prefix) {
      for (const stored of prefix === '' ? [''] : [prefix, HASHED]) {
        const start = recordKey(partition, table, stored);
        // No UTF-8 holds this byte.
        for (const record of database.getRange({ start, end: Buffer.concat([start, Buffer.of(0xff)]), ...snapshot })) {
          const [key, value] = [record.key.toString('utf8', 3), record.value.toString()];
          if (!key.startsWith(HASHED)) yield [key, value];
          else if (value.startsWith(prefix)) yield value.split('\t') as [string, string];
        }
      }
    },
    refresh: () => database.resetReadTxn(),
  };
}
