import { rmSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { CallboardError, messageOf } from '../base/errors.js';
import { type Database, type KeyValues, sizedBuffer } from './lmdb-files.js';

const SUM_BYTES = 4;
/** A stored key ends with a zero byte, which keeps the order of the keys, and then with its checksum. */
const KEY_TAIL_BYTES = 1 + SUM_BYTES;
/** Every key lies between these two, so a search that runs off either end has lost its way. */
const ENDS = [Buffer.of(0), Buffer.of(0xff)];

function storedKey(key: Buffer): Buffer {
  const stored = Buffer.allocUnsafe(key.length + KEY_TAIL_BYTES);
  stored[key.copy(stored)] = 0;
  stored.writeUInt32LE(crc32(key), key.length + 1);
  return stored;
}

const sumIn = (stored: Buffer): number => stored.readUInt32LE(stored.length - SUM_BYTES);

function keyIn(stored: Buffer | undefined): Buffer {
  const key = stored?.subarray(0, -KEY_TAIL_BYTES);
  if (key && stored![key.length] === 0 && sumIn(stored!) === crc32(key)) return key;
  throw new Error('a key is lost or has changed');
}

/** A value's checksum continues that of its key, so a value under another key does not pass. */
function valueIn(stored: Buffer, key: Buffer): Buffer {
  const value = stored.subarray(0, stored.length - SUM_BYTES);
  if (sumIn(stored) === crc32(value, sumIn(key))) return value;
  throw new Error('a value has changed');
}

/**
 * An LMDB file in which each key and each value has a checksum, which LMDB itself does not keep. It is for caches: what
 * is read from one ends up in the log, so one node's bad disk could otherwise spoil the state that all nodes share.
 *
 * A key that has changed cannot be found, and would pass for absent. So a key counts as absent only if the two keys
 * around its place are sound, and lie on the right sides of it.
 */
export class CheckedFile implements KeyValues {
  /** Set once a read has failed. The file is then removed, so that whoever opens the cache next makes it again. */
  corrupt = false;

  constructor(
    private readonly database: Database,
    private readonly file: string,
    private readonly onCorrupt?: (error: CallboardError) => void,
  ) {}

  /** Must be among the first writes to a new file. */
  putEnds(): void {
    for (const end of ENDS) this.put(end, end);
  }

  put(key: Buffer, value: Buffer): void {
    const [name, stored] = [storedKey(key), Buffer.allocUnsafe(value.length + SUM_BYTES)];
    stored.writeUInt32LE(crc32(value, sumIn(name)), value.copy(stored));
    this.database.put(name, stored);
  }

  remove(key: Buffer): void {
    this.database.remove(storedKey(key));
  }

  get(key: Buffer): Buffer | undefined {
    try {
      const name = storedKey(key);
      const stored = this.database.getBinaryFast(name);
      if (stored) return valueIn(sizedBuffer(stored), name);
      this.#checkNeighbour(name, true);
      this.#checkNeighbour(name, false);
      return undefined;
    } catch (error) {
      throw this.condemn(error);
    }
  }

  *range(start: Buffer, end: Buffer, reverse: boolean): Iterable<{ key: Buffer; value: Buffer }> {
    try {
      this.#checkNeighbour(start, !reverse);
      const forward = reverse ? -1 : 1;
      let last = start;
      for (const { key: name, value } of this.database.getRange({ start, reverse })) {
        const key = keyIn(name);
        if (name.compare(last) !== forward) break;
        if (key.compare(end) !== -forward) return;
        yield { key, value: valueIn(value, name) };
        last = name;
      }
      throw new Error('its keys are out of order, or end early');
    } catch (error) {
      throw this.condemn(error);
    }
  }

  refresh(): void {
    this.database.resetReadTxn();
  }

  condemn(cause: unknown): CallboardError {
    this.corrupt = true;
    rmSync(this.file, { force: true });
    const problem = `the cache ${this.file} is corrupt, and is made again from the log: ${messageOf(cause)}`;
    const error = new CallboardError('STORE_FAILED', `${problem}. Check the disk.`, { cause });
    this.onCorrupt?.(error);
    return error;
  }

  #checkNeighbour(start: Buffer, before: boolean): void {
    const [name] = this.database.getKeys({ start, reverse: before, limit: 1 });
    keyIn(name);
    if (name!.compare(start) !== (before ? -1 : 1)) throw new Error('its keys are out of order');
  }
}
