import { isUtf8 } from 'node:buffer';
import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { CallboardError, messageOf } from '../../base/errors.js';
import { type Database, META_KEY, openDatabase, openFile, writeTo } from '../lmdb-files.js';
import { type Chunk, foldedRecordsOf, readChunk, writeRecords } from '../lmdb-records.js';
import type { FoldedRecords } from '../store.js';
import type { Cache, EntryId } from './cache.js';

/** LMDB leaves about a third of each page empty. */
const PAGE_FILL = 2 / 3;

const inodeOf = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.ino;

/**
 * One partition's cache, in a file of its own, so that it can be thrown away at once whatever its size. A new file gets
 * a new name, because a shard may still have the old one open.
 */
export class LmdbCache implements Cache {
  file = '';
  upTo: EntryId | undefined;
  corrupt = false;
  #database!: Database;
  #inode: number | undefined;

  constructor(
    private readonly folder: string,
    private readonly partition: number,
  ) {
    const found = this.#files().find((file) => file.endsWith('.mdb'));
    try {
      if (found) this.#open(found, openDatabase);
    } catch {
      // A damaged cache is treated as missing: it is replaced below, and filled again from the log.
    }
    if (this.file === '') this.#begin();
    else this.#removeOthers();
  }

  get bytes(): number {
    const stats = this.#database.getStats() as Record<'pageSize' | 'treeLeafPageCount' | 'overflowPages', number>;
    return (stats.treeLeafPageCount * PAGE_FILL + stats.overflowPages) * stats.pageSize;
  }

  get intact(): boolean {
    return inodeOf(this.file) === this.#inode;
  }

  get records(): FoldedRecords {
    return foldedRecordsOf(this.#database);
  }

  async apply(commits: readonly Uint8Array[], upTo: EntryId): Promise<void> {
    const database = this.#database;
    await writeTo(database, `the cache in ${this.folder}`, () => {
      for (const lines of commits) writeRecords(database, this.partition, lines);
      database.put(META_KEY, Buffer.from(JSON.stringify(upTo)));
    }).catch((error) => {
      // LMDB's own codes are negative. Those of the operating system, as for a full disk, are not.
      throw error.cause?.code < 0 ? this.#condemn(error.cause) : error;
    });
    this.upTo = upTo;
  }

  chunk(from: string, maxBytes: number): Chunk {
    try {
      this.#database.resetReadTxn();
      const chunk = readChunk(this.#database, this.partition, from, maxBytes);
      // A snapshot replaces the log, so it must not take in a block that the disk has zeroed or filled with noise.
      if (chunk.lines.includes(0) || !isUtf8(chunk.lines)) throw new Error('a record is not text');
      return chunk;
    } catch (error) {
      throw this.#condemn(error);
    }
  }

  async clear(): Promise<void> {
    await this.close();
    this.#begin();
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  #condemn(cause: unknown): CallboardError {
    this.corrupt = true;
    rmSync(this.file, { force: true });
    const problem = `the cache ${this.file} is corrupt, and will be made again from the log: ${messageOf(cause)}`;
    return new CallboardError('STORE_FAILED', `${problem}. Check the disk.`, { cause });
  }

  #files(): string[] {
    const names = readdirSync(this.folder).filter((name) => name.startsWith(`partition-${this.partition}-`));
    return names.map((name) => join(this.folder, name));
  }

  #begin(): void {
    this.#open(join(this.folder, `partition-${this.partition}-${randomBytes(6).toString('hex')}.mdb`), openFile);
    this.#removeOthers();
  }

  #removeOthers(): void {
    for (const file of this.#files()) if (!file.startsWith(this.file)) rmSync(file, { force: true });
  }

  #open(file: string, open: typeof openFile): void {
    // A cache needs no sync. After a power cut it opens at the last flushed write, and is then merely stale.
    this.#database = open(file, { sync: false });
    const upTo = this.#database.get(META_KEY);
    this.upTo = upTo && JSON.parse(upTo.toString());
    this.#inode = inodeOf(file);
    this.file = file;
  }
}
