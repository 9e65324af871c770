// Folded records in LMDB: in the embedded store, and in the cache of a cluster's node.

import { CheckedFile } from './checked-file.js';
import { HASHED, MAX_PLAIN_KEY_LENGTH, storedName } from './key-order.js';
import { forEachLineIn } from './lines.js';
import { type Database, type KeyValues, openFile, plainFile, RECORD } from './lmdb-files.js';
import type { FoldedRecords, OpenFolded } from './store.js';

const HASHED_BYTES = Buffer.from(HASHED);
const [TAB, NEWLINE] = [Buffer.from('\t'), Buffer.from('\n')];

function recordKey(partition: number, table: string, key: string): Buffer {
  const bytes = Buffer.from(`  ${table}${storedName(key)}`);
  bytes[0] = RECORD;
  bytes[1] = partition;
  return bytes;
}

/** Puts and deletes a commit's records. Call it inside the callback of `writeTo`. */
export function writeRecords(file: KeyValues, partition: number, lines: Uint8Array): void {
  const buffer = Buffer.from(lines.buffer, lines.byteOffset, lines.byteLength);
  forEachLineIn(buffer, (start, keyEnd, end) => {
    const name = buffer.toString('utf8', start + 1, keyEnd);
    const key = recordKey(partition, String.fromCharCode(buffer[start]!), name);
    if (keyEnd === end) file.remove(key);
    else file.put(key, buffer.subarray(name.length > MAX_PLAIN_KEY_LENGTH ? start + 1 : keyEnd + 1, end));
  });
}

/** Some of a partition's records, as the lines of a commit. `next` is where the rest begins, if there is any. */
export interface Chunk {
  lines: Uint8Array;
  next: string | undefined;
}

/** Reads about `maxBytes` of records. `from` is the previous chunk's `next`, or '' for the first chunk. */
export function readChunk(file: KeyValues, partition: number, from: string, maxBytes: number): Chunk {
  const pieces: Buffer[] = [];
  const start = Buffer.from([RECORD, partition, ...Buffer.from(from)]);
  let bytes = 0;
  for (const { key, value } of file.range(start, Buffer.of(RECORD, partition + 1), false)) {
    bytes += key.length + value.length;
    if (bytes > maxBytes && pieces.length > 0) return { lines: Buffer.concat(pieces), next: key.toString('utf8', 2) };
    if (HASHED_BYTES.compare(key, 3, Math.min(key.length, 5)) === 0) pieces.push(key.subarray(2, 3), value, NEWLINE);
    else pieces.push(key.subarray(2), TAB, value, NEWLINE);
  }
  return { lines: Buffer.concat(pieces), next: undefined };
}

export const foldedRecordsOf = (file: KeyValues): FoldedRecords => ({
  get(partition, table, key) {
    const value = file.get(recordKey(partition, table, key))?.toString();
    return key.length > MAX_PLAIN_KEY_LENGTH ? value?.slice(key.length + 1) : value;
  },
  *scan(partition, table, from, reverse = false) {
    const end = Buffer.of(RECORD, partition, table.charCodeAt(0) + (reverse ? 0 : 1));
    for (const stored of file.range(recordKey(partition, table, from), end, reverse)) {
      const [key, value] = [stored.key.toString('utf8', 3), stored.value.toString()];
      const record = key.startsWith(HASHED) ? value.split('\t') : [key, value];
      if (record[0] !== from) yield record as [string, string];
    }
  },
  refresh: () => file.refresh(),
});

/** The LMDB files that one shard reads. Each is opened once, because an embedded store's partitions share one. */
export class FoldedFiles {
  readonly #open = new Map<string, { database: Database; records: FoldedRecords; checked: boolean; users: number }>();

  /** `onCorrupt` is called before a read of a corrupt cache throws, because a turn could catch the error. */
  constructor(private readonly onCorrupt?: (error: Error) => void) {}

  readonly open: OpenFolded = (file, checked = false) => {
    const opened = this.#open.get(file) ?? { ...this.#read(file, checked), checked, users: 0 };
    this.#open.set(file, opened);
    opened.users++;
    return {
      get: (partition, table, key) => opened.records.get(partition, table, key),
      scan: (...range) => opened.records.scan(...range),
      refresh: () => opened.records.refresh(),
      close: () => {
        if (--opened.users === 0 && this.#open.delete(file)) void opened.database.close();
      },
    };
  };

  /** Reads on from the file that now has this name. */
  readonly reopen = (file: string): void => {
    const opened = this.#open.get(file);
    void opened?.database.close();
    if (opened) Object.assign(opened, this.#read(file, opened.checked));
  };

  #read(file: string, checked: boolean): { database: Database; records: FoldedRecords } {
    const database = openFile(file, { readOnly: true });
    const keyValues = checked ? new CheckedFile(database, file, this.onCorrupt) : plainFile(database);
    return { database, records: foldedRecordsOf(keyValues) };
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#open.values(), ({ database }) => database.close()));
  }
}
