import { CallboardError } from '../base/errors.js';
import { checkFormat } from './format.js';
import { LiveFile } from './live-file.js';
import {
  type Database,
  databaseFile,
  foldNumberKey,
  logKey,
  logNumberOf,
  logRange,
  META_KEY,
  type OpenOptions,
  plainFile,
  RELEASES_KEY,
  type ReadView,
} from './lmdb-files.js';
import { writeRecords } from './lmdb-records.js';
import { type Commit, STORE_FORMAT, type Store, type StoredLog } from './store.js';

interface Meta {
  format: number;
  partitions: number;
  /** Set while an import is unfinished, so that no system starts on the store. */
  importing?: true;
  /** Partition 0's outputs up to this number are undelivered input from an import. See `CommitWriter.carry`. */
  carried?: number;
}

function metaOf(database: Database): Meta | undefined {
  const bytes = database.get(META_KEY);
  return bytes && JSON.parse(bytes.toString());
}

/** The number of partitions in a store, or `undefined` if it is new. Refuses a format that this release cannot read. */
export function storedPartitions(database: Database, dataDir: string): number | undefined {
  const meta = metaOf(database);
  if (!meta) return undefined;
  if (meta.importing)
    throw new CallboardError(
      'STORE_INCOMPATIBLE',
      `an import into ${dataDir} has not finished. If it was interrupted, run it again.`,
    );
  checkFormat(`the store in ${dataDir}`, meta.format);
  return meta.partitions;
}

/** Brings a store to the present format, in one transaction. It must come before the first commit. */
export function upgrade(database: Database): void {
  const meta = metaOf(database)!;
  if (meta.format === STORE_FORMAT) return;
  database.transactionSync(() => {
    database.putSync(META_KEY, Buffer.from(JSON.stringify({ ...meta, format: STORE_FORMAT })));
  });
}

export function initialize(database: Database, partitions: number, carried = 0): void {
  const meta: Meta = { format: STORE_FORMAT, partitions, ...(carried > 0 && { carried }) };
  database.putSync(META_KEY, Buffer.from(JSON.stringify(meta)));
}

export const carriedInput = (database: Database): number => metaOf(database)?.carried ?? 0;

/** The entries of the system's log of releases. Format 1 has none. */
export const releasesOf = <Entry>(database: Database): Entry[] =>
  JSON.parse(database.get(RELEASES_KEY)?.toString() ?? '[]');

/** Clears what an interrupted import left, and marks the store so that no system opens it until `initialize`. */
export function beginImport(database: Database, dataDir: string): void {
  const meta = metaOf(database);
  if (meta && !meta.importing)
    throw new CallboardError('CONFLICT', `${dataDir} already holds a system. Import into a new folder.`);
  database.transactionSync(() => {
    database.clearSync();
    database.putSync(META_KEY, Buffer.from(JSON.stringify({ format: STORE_FORMAT, importing: true })));
  });
}

export function readLog(database: Database, partition: number, view: ReadView = {}): Omit<StoredLog, 'file'> {
  const log = { number: Number(database.get(foldNumberKey(partition), view) ?? 0), commits: [] as Uint8Array[] };
  for (const { key, value } of database.getRange({ ...logRange(partition), ...view })) {
    log.number = logNumberOf(key);
    log.commits.push(new Uint8Array(value));
  }
  return log;
}

/** The embedded store. A fold moves records from the log to keys of their own, where shards read them. */
export class LmdbStore implements Store {
  /** Whoever compacts the store closes this, because the database that it was given is then no longer the store's. */
  readonly file: LiveFile;

  /** `options` are those that `database` was opened with. */
  constructor(database: Database, dataDir: string, options?: OpenOptions) {
    this.file = new LiveFile(database, databaseFile(dataDir), dataDir, options);
  }

  async load(partition: number): Promise<StoredLog> {
    const { database, path } = this.file;
    database.resetReadTxn();
    return { ...readLog(database, partition), file: path };
  }

  async commit(commits: readonly Commit[]): Promise<void> {
    const logs = commits.map(({ partition, fold }) =>
      fold ? [...this.file.database.getKeys(logRange(partition))] : [],
    );
    return this.file.write((database) => {
      for (const [at, { partition, number, bytes, fold }] of commits.entries()) {
        if (!fold) {
          database.put(logKey(partition, number), bytes as Buffer);
          continue;
        }
        writeRecords(plainFile(database), partition, fold);
        for (const key of logs[at]!) database.remove(key);
        database.put(foldNumberKey(partition), Buffer.from(String(number)));
      }
    });
  }

  saveReleases(entries: readonly object[]): Promise<void> {
    const bytes = Buffer.from(JSON.stringify(entries));
    return this.file.write((database) => void database.put(RELEASES_KEY, bytes));
  }

  compact(_partitions: readonly number[], replaced: (file: string) => void): Promise<void> {
    return this.file.compact(replaced);
  }
}
