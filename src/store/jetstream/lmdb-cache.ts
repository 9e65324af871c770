import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CheckedFile } from '../checked-file.js';
import { LiveFile } from '../live-file.js';
import { type Database, META_KEY, openDatabase, openFile } from '../lmdb-files.js';
import { type Chunk, foldedRecordsOf, readChunk, writeRecords } from '../lmdb-records.js';
import type { FoldedRecords } from '../store.js';
import type { Cache, EntryId } from './cache.js';

/** LMDB leaves about a third of each page empty. */
const PAGE_FILL = 2 / 3;

/** A cache needs no sync. After a power cut it opens at the last flushed write, and is then merely stale. */
const UNSYNCED = { sync: false };

/** Where `upTo` is stored. It names the partition, so another partition's file counts as empty. */
const upToKey = (partition: number): Buffer => Buffer.of(...META_KEY, partition);

const upToOf = (file: CheckedFile, partition: number): EntryId | undefined =>
  JSON.parse(file.get(upToKey(partition))?.toString() ?? 'null') ?? undefined;

/** The `upTo` of a cache that is not in use. A damaged one has none. */
export function upToIn(file: string, partition: number): EntryId | undefined {
  let database: Database | undefined;
  try {
    database = openDatabase(file, { readOnly: true });
    return upToOf(new CheckedFile(database, file), partition);
  } catch {
    return undefined;
  } finally {
    void database?.close();
  }
}

/**
 * One partition's cache, in a file of its own, so that it can be thrown away at once whatever its size. A new file gets
 * a new name, because a shard may still have the old one open.
 */
export class LmdbCache implements Cache {
  file = '';
  upTo: EntryId | undefined;
  #live!: LiveFile;
  #checked!: CheckedFile;

  constructor(
    private readonly folder: string,
    private readonly partition: number,
  ) {
    const found = this.#files().find((file) => file.endsWith('.mdb'));
    try {
      if (found) this.#open(found, openDatabase);
      if (found) this.upTo = upToOf(this.#checked, partition);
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
    const stats = this.#live.database.getStats() as Record<'pageSize' | 'treeLeafPageCount' | 'overflowPages', number>;
    return (stats.treeLeafPageCount * PAGE_FILL + stats.overflowPages) * stats.pageSize;
  }

  get intact(): boolean {
    return this.#live.intact;
  }

  get records(): FoldedRecords {
    return foldedRecordsOf(this.#checked);
  }

  async apply(commits: readonly Uint8Array[], upTo: EntryId): Promise<void> {
    const isNew = !this.upTo;
    await this.#live
      .write((database) => {
        const file = new CheckedFile(database, this.file);
        if (isNew) file.putEnds();
        for (const lines of commits) writeRecords(file, this.partition, lines);
        file.put(upToKey(this.partition), Buffer.from(JSON.stringify(upTo)));
      })
      .catch((error) => {
        // LMDB's own codes are negative. Those of the operating system, as for a full disk, are not.
        throw error.cause?.code < 0 ? this.#checked.condemn(error.cause) : error;
      });
    this.upTo = upTo;
  }

  chunk(from: string, maxBytes: number): Chunk {
    this.#checked.refresh();
    return readChunk(this.#checked, this.partition, from, maxBytes);
  }

  async compact(replaced: (file: string) => void): Promise<void> {
    // A file that was removed has no bytes to get rid of.
    if (!this.intact) return;
    await this.#live.compact((file) => {
      this.#checked = new CheckedFile(this.#live.database, file);
      replaced(file);
    });
  }

  async clear(): Promise<void> {
    this.#begin();
  }

  close(): Promise<void> {
    return this.#live.close();
  }

  #files(): string[] {
    const names = readdirSync(this.folder).filter((name) => name.startsWith(`partition-${this.partition}-`));
    return names.map((name) => join(this.folder, name));
  }

  #begin(): void {
    this.#live?.close().catch(() => {});
    this.upTo = undefined;
    this.#open(join(this.folder, `partition-${this.partition}-${randomBytes(6).toString('hex')}.mdb`), openFile);
    this.#removeOthers();
  }

  #removeOthers(): void {
    for (const file of this.#files()) if (!file.startsWith(this.file)) rmSync(file, { force: true });
  }

  #open(file: string, open: typeof openFile): void {
    this.#live = new LiveFile(open(file, UNSYNCED), file, `the cache in ${this.folder}`, UNSYNCED);
    this.#checked = new CheckedFile(this.#live.database, file);
    this.file = file;
  }
}
