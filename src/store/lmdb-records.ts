// Folded records in LMDB: in the embedded store, and in the cache of a cluster's node.
import { HASHED, MAX_PLAIN_KEY_LENGTH, storedName } from './key-order.js';
import { forEachLineIn } from './lines.js';
import { type Database, openFile, RECORD, type ReadView } from './lmdb-files.js';
import type { FoldedRecords, OpenFolded } from './store.js';

const HASHED_BYTES = Buffer.from(HASHED);
/** UTF-8 never contains this byte, so a prefix followed by it sorts after every key with that prefix. */
const BEYOND_TEXT = Buffer.of(0xff);
const [TAB, NEWLINE] = [Buffer.from('\t'), Buffer.from('\n')];

function recordKey(partition: number, table: string, key: string): Buffer {
  const bytes = Buffer.from(`  ${table}${storedName(key)}`);
  bytes[0] = RECORD;
  bytes[1] = partition;
  return bytes;
}

/** Puts and deletes a commit's records. Call it inside the callback of `writeTo`. */
export function writeRecords(database: Database, partition: number, lines: Uint8Array): void {
  const buffer = Buffer.from(lines.buffer, lines.byteOffset, lines.byteLength);
  forEachLineIn(buffer, (start, keyEnd, end) => {
    const name = buffer.toString('utf8', start + 1, keyEnd);
    const key = recordKey(partition, String.fromCharCode(buffer[start]!), name);
    if (keyEnd === end) database.remove(key);
    else database.put(key, buffer.subarray(name.length > MAX_PLAIN_KEY_LENGTH ? start + 1 : keyEnd + 1, end));
  });
}

/** Some of a partition's records, as the lines of a commit. `next` is where the rest begins, if there is any. */
export interface Chunk {
  lines: Uint8Array;
  next: string | undefined;
}

/** Reads about `maxBytes` of records. `from` is the previous chunk's `next`, or '' for the first chunk. */
export function readChunk(database: Database, partition: number, from: string, maxBytes: number): Chunk {
  const pieces: Buffer[] = [];
  const range = {
    start: Buffer.from([RECORD, partition, ...Buffer.from(from)]),
    end: Buffer.of(RECORD, partition + 1),
  };
  let bytes = 0;
  for (const { key, value } of database.getRange(range)) {
    bytes += key.length + value.length;
    if (bytes > maxBytes && pieces.length > 0) return { lines: Buffer.concat(pieces), next: key.toString('utf8', 2) };
    if (HASHED_BYTES.compare(key, 3, Math.min(key.length, 5)) === 0) pieces.push(key.subarray(2, 3), value, NEWLINE);
    else pieces.push(key.subarray(2), TAB, value, NEWLINE);
  }
  return { lines: Buffer.concat(pieces), next: undefined };
}

/**
 * Decodes a result of `getBinaryFast`, which is typed as a Buffer but is never an ordinary one. A small value is at the
 * start of a shared Buffer whose `length` is overwritten, while its `byteLength` is not. From 16 MiB it is a plain
 * Uint8Array, whose `toString` lists numbers. `get` and `getRange` need none of this: they return copies.
 */
function textOf(bytes: Uint8Array): string {
  const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return buffer.toString('utf8', 0, bytes.length);
}

export function foldedRecordsOf(database: Database, view: ReadView = {}): FoldedRecords {
  function* range(start: Buffer, end: Buffer, reverse = false): Iterable<[key: string, value: string]> {
    for (const record of database.getRange({ start, end, reverse, ...view })) {
      const [key, value] = [record.key.toString('utf8', 3), record.value.toString()];
      yield key.startsWith(HASHED) ? (value.split('\t') as [string, string]) : [key, value];
    }
  }
  return {
    get(partition, table, key) {
      const bytes = database.getBinaryFast(recordKey(partition, table, key));
      const value = bytes && textOf(bytes);
      return key.length > MAX_PLAIN_KEY_LENGTH ? value?.slice(key.length + 1) : value;
    },
    *scan(partition, table, from, reverse = false) {
      const end = Buffer.of(RECORD, partition, table.charCodeAt(0) + (reverse ? 0 : 1));
      for (const record of range(recordKey(partition, table, from), end, reverse)) if (record[0] !== from) yield record;
    },
    *within(partition, table, prefix) {
      for (const stored of prefix === '' ? [''] : [prefix, HASHED]) {
        const start = recordKey(partition, table, stored);
        for (const record of range(start, Buffer.concat([start, BEYOND_TEXT])))
          if (record[0].startsWith(prefix)) yield record;
      }
    },
    refresh: () => database.resetReadTxn(),
  };
}

/** The LMDB files that one shard reads. Each is opened once, because an embedded store's partitions share one. */
export class FoldedFiles {
  readonly #open = new Map<string, { database: Database; users: number }>();

  readonly open: OpenFolded = (file) => {
    const opened = this.#open.get(file) ?? { database: openFile(file, { readOnly: true }), users: 0 };
    this.#open.set(file, opened);
    opened.users++;
    const close = (): void => {
      if (--opened.users === 0 && this.#open.delete(file)) void opened.database.close();
    };
    return { ...foldedRecordsOf(opened.database), close };
  };

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#open.values(), ({ database }) => database.close()));
  }
}
