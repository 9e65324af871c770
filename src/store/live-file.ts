import { closeSync, fsyncSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { CallboardError, messageOf } from '../base/errors.js';
import { type Database, draftOf, inodeOf, type OpenOptions, openFile, writeTo } from './lmdb-files.js';

/** How much one step of the copy reads on the host's thread. */
const STEP_BYTES = 512 * 1024;
const STEP_RECORDS = 4096;

interface Draft {
  database: Database;
  /** Set if the draft may lack a write. */
  failure?: unknown;
}

/**
 * An LMDB file that can be compacted while it is in use. LMDB leaves deleted bytes in free pages, in the gaps of live
 * pages and, for keys, in its tree's branches. So compaction copies the records to a draft, a few at a time, while each
 * write goes to both files. The draft then takes the file's name. A crash leaves one whole file or the other.
 */
export class LiveFile {
  #inode: number | undefined;
  #draft: Draft | undefined;
  readonly #writes = new Set<Promise<unknown>>();
  /** Set while writes must wait for the draft to take over. */
  #takingOver: Promise<void> | undefined;
  /** The draft has the file's name, and what must follow that has failed. */
  #halfReplaced = false;
  #compaction: Promise<void> | undefined;
  #closed = false;

  /** `where` names the file in errors. `options` are those that `database` was opened with. */
  constructor(
    public database: Database,
    readonly path: string,
    private readonly where: string,
    private readonly options: OpenOptions = {},
  ) {
    this.#inode = inodeOf(path);
  }

  /** False if somebody else has removed or replaced the file. */
  get intact(): boolean {
    return inodeOf(this.path) === this.#inode;
  }

  /** Makes the writes in one transaction. `apply` may be called for the draft too, and must do the same there. */
  write(apply: (database: Database) => void): Promise<void> {
    if (this.#takingOver) return Promise.allSettled([this.#takingOver]).then(() => this.write(apply));
    const { database, where } = this;
    if (this.#halfReplaced)
      return Promise.reject(
        new CallboardError('STORE_FAILED', `the compaction of ${where} broke off. Restart the system.`),
      );
    const written = writeTo(database, where, () => apply(database)).then(
      () => this.#draft && this.#toDraft(this.#draft, apply),
      (error) => {
        // The write may have happened all the same.
        if (this.#draft) this.#draft.failure ??= error;
        throw error;
      },
    );
    this.#writes.add(written);
    return written.finally(() => this.#writes.delete(written));
  }

  /** One at a time. `replaced` is called before the first write that only the new file has, and must make readers open it. */
  compact(replaced: (path: string) => void): Promise<void> {
    this.#compaction = this.#compact(replaced).catch((cause) => {
      if (this.#closed) throw new CallboardError('STOPPED', `${this.where} was closed before it was compacted.`);
      const advice = 'It needs room for a second copy of the records.';
      throw new CallboardError('STORE_FAILED', `cannot compact ${this.where}: ${messageOf(cause)} ${advice}`, {
        cause,
      });
    });
    return this.#compaction;
  }

  async close(): Promise<void> {
    this.#closed = true;
    if (this.#compaction) await this.#compaction.catch(() => {});
    await this.database.close();
  }

  async #compact(replaced: (path: string) => void): Promise<void> {
    const path = draftOf(this.path);
    const remove = () => [path, `${path}-lock`].map((one) => rmSync(one, { force: true }));
    const old = this.database;
    this.#check();
    remove();
    const draft: Draft = { database: openFile(path, this.options) };
    this.#draft = draft;
    try {
      for (let from: Buffer | undefined = Buffer.of(0); from; ) from = await this.#copyFrom(from, draft);
      this.#takingOver = this.#takeOver(draft, replaced);
      await this.#takingOver;
    } finally {
      this.#draft = this.#takingOver = undefined;
      await (this.database === old ? draft.database : old).close();
      if (this.database === old) remove();
    }
  }

  /** Resolves to the key at which the next step begins. A write that this step misses reaches the draft after it. */
  async #copyFrom(start: Buffer, draft: Draft): Promise<Buffer | undefined> {
    this.#check(draft);
    const records: { key: Buffer; value: Buffer }[] = [];
    let [bytes, next] = [0, undefined as Buffer | undefined];
    this.database.resetReadTxn();
    for (const record of this.database.getRange({ start })) {
      if (bytes >= STEP_BYTES || records.length === STEP_RECORDS) next = record.key;
      if (next) break;
      records.push(record);
      bytes += record.key.length + record.value.length;
    }
    await this.#toDraft(draft, (database) => {
      for (const { key, value } of records) database.put(key, value);
    });
    return next;
  }

  async #toDraft(draft: Draft, apply: (database: Database) => void): Promise<void> {
    try {
      if (draft.failure === undefined) await writeTo(draft.database, 'the copy', () => apply(draft.database));
    } catch (error) {
      draft.failure ??= error;
    }
  }

  async #takeOver(draft: Draft, replaced: (path: string) => void): Promise<void> {
    const { path } = this;
    await Promise.allSettled(this.#writes);
    this.#check(draft);
    await draft.database.flushed;
    this.#check(draft);
    if (countOf(draft.database) !== countOf(this.database))
      throw new Error('the copy has other records than the file.');
    renameSync(draftOf(path), path);
    this.#halfReplaced = true;
    [this.database, this.#inode, this.#draft] = [draft.database, inodeOf(path), undefined];
    // The table of readers goes with its file. It is also how the threads of a process find a file that is open already.
    renameSync(`${draftOf(path)}-lock`, `${path}-lock`);
    // Otherwise a power cut could bring back the old file, without the commits that follow.
    const folder = openSync(dirname(path), 'r');
    try {
      fsyncSync(folder);
    } finally {
      closeSync(folder);
    }
    replaced(path);
    this.#halfReplaced = false;
  }

  #check(draft?: Draft): void {
    if (draft?.failure !== undefined) throw draft.failure;
    if (this.#closed || !this.intact) throw new Error('the file was removed or replaced.');
  }
}

function countOf(database: Database): number {
  database.resetReadTxn();
  return (database.getStats() as { entryCount: number }).entryCount;
}
