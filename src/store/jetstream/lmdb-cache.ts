import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { CheckedFile } from '../checked-file.js';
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
  #database!: Database;
  #checked!: CheckedFile;
  /** Where `upTo` is stored. It names the partition, so another partition's file counts as empty. */
  readonly #upToKey: Buffer;
  #inode: number | undefined;

  constructor(
    private readonly folder: string,
    private readonly partition: number,
  ) {
    this.#upToKey = Buffer.of(...META_KEY, partition);
    const found = this.#files().find((file) => file.endsWith('.mdb'));
    try {
      if (found) this.#open(found, openDatabase);
      const upTo = found && this.#checked.get(this.#upToKey);
      if (upTo) this.upTo = JSON.parse(upTo.toString());
    } catch {
      // A damaged cache is treated as missing: it is replaced below, and filled again from the log.
    }
    if (this.upTo) this.#removeOthers();
    else this.#begin();
  }

  get corrupt(): boolean {
    return this.#checked.corrupt;
  }

  get bytes(): number {
    const stats = this.#database.getStats() as Record<'pageSize' | 'treeLeafPageCount' | 'overflowPages', number>;
    return (stats.treeLeafPageCount * PAGE_FILL + stats.overflowPages) * stats.pageSize;
  }

  get intact(): boolean {
    return inodeOf(this.file) === this.#inode;
  }

  get records(): FoldedRecords {
    return foldedRecordsOf(this.#checked);
  }

  async apply(commits: readonly Uint8Array[], upTo: EntryId): Promise<void> {
    const file = this.#checked;
    await writeTo(this.#database, `the cache in ${this.folder}`, () => {
      if (!this.upTo) file.putEnds();
      for (const lines of commits) writeRecords(file, this.partition, lines);
      file.put(this.#upToKey, Buffer.from(JSON.stringify(upTo)));
    }).catch((error) => {
      // LMDB's own codes are negative. Those of the operating system, as for a full disk, are not.
      throw error.cause?.code < 0 ? file.condemn(error.cause) : error;
    });
    this.upTo = upTo;
  }

  chunk(from: string, maxBytes: number): Chunk {
    this.#checked.refresh();
    return readChunk(this.#checked, this.partition, from, maxBytes);
  }

  async clear(): Promise<void> {
    this.#begin();
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  #files(): string[] {
    const names = readdirSync(this.folder).filter((name) => name.startsWith(`partition-${this.partition}-`));
    return names.map((name) => join(this.folder, name));
  }

  #begin(): void {
    this.#database?.close().catch(() => {});
    this.upTo = undefined;
    this.#open(join(this.folder, `partition-${this.partition}-${randomBytes(6).toString('hex')}.mdb`), openFile);
    this.#removeOthers();
  }

  #removeOthers(): void {
    for (const file of this.#files()) if (!file.startsWith(this.file)) rmSync(file, { force: true });
  }

  #open(file: string, open: typeof openFile): void {
    // A cache needs no sync. After a power cut it opens at the last flushed write, and is then merely stale.
    this.#database = open(file, { sync: false });
    this.#checked = new CheckedFile(this.#database, file);
    this.#inode = inodeOf(file);
    this.file = file;
  }
}
