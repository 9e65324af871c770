// LMDB maps its file into memory and trusts it. If the file was cut short, the first read of a missing page ends the
// process with SIGBUS, and if it has no bytes, LMDB takes it for a new database. So the file is first checked here,
// with ordinary reads. The offsets are those of `MDB_meta`, `MDB_page_header` and `MDB_node` in the library's mdb.c.

import { closeSync, existsSync, fstatSync, openSync, readFileSync, readSync } from 'node:fs';
import { endianness } from 'node:os';
import { CallboardError } from '../base/errors.js';

const META = { magic: 24, pageBytes: 48, flags: 52, freeTree: 48, mainTree: 96, lastPage: 144, id: 152, boot: 160 };
const META_BYTES = 168;
const MAGIC = 0xbeefc0de;
const UNFLUSHED = 0x1000;
const TREE = { depth: 6, root: 40 };
const PAGE = { flags: 18, pointerBytes: 20, pointers: 24 };
const BRANCH = 1;
const NODE = { flags: 4, keyBytes: 6, key: 8 };
const [OVERFLOW_VALUE, TREE_VALUE] = [1, 2];
const OVERFLOW = { first: 0, pages: 16 };

/** The offsets above are for 64-bit little-endian machines. On any other, only an empty file is detected. */
const HAS_KNOWN_LAYOUT = process.arch.includes('64') && endianness() === 'LE';

export interface FileState {
  /** The machine went down before the newest commit was flushed, so its pages cannot be trusted. */
  needsRollback: boolean;
}

/**
 * Throws `STORE_FAILED` if an LMDB file is empty, cut short or not LMDB's. A file that does not exist passes. It
 * changes nothing, and another process may be writing meanwhile.
 */
export function checkFile(file: string): FileState {
  if (!existsSync(file)) return { needsRollback: false };
  const fd = openSync(file, 'r');
  try {
    return check(file, fd);
  } finally {
    closeSync(fd);
  }
}

function check(file: string, fd: number): FileState {
  const damaged = (problem: string): CallboardError =>
    new CallboardError(
      'STORE_FAILED',
      `the store ${file} ${problem}. Put back a whole copy, or import a backup into a new folder. ` +
        'To start with no state instead, delete the file.',
    );
  const cutShort = (): CallboardError => damaged(`is cut short: it ends after ${fstatSync(fd).size} bytes`);
  if (fstatSync(fd).size === 0) throw damaged('has no bytes');
  if (!HAS_KNOWN_LAYOUT) return { needsRollback: false };

  const first = readStart(fd, META_BYTES);
  if (first.length < META_BYTES) throw cutShort();
  if (first.readUInt32LE(META.magic) !== MAGIC) throw damaged('is not an LMDB file');
  const pageBytes = first.readUInt32LE(META.pageBytes);
  const header = readStart(fd, 2 * pageBytes);
  if (header.length < 2 * pageBytes) throw cutShort();

  const { meta, needsRollback } = commitToOpen(header, pageBytes);
  // The size is read after the header, because a writer grows the file before it names new pages in the header.
  const pages = Math.floor(fstatSync(fd).size / pageBytes);
  // LMDB never writes a page that one commit both allocated and freed, so an intact file may end before `lastPage`.
  // Such a file passes if it has every page that the trees use.
  if (numberAt(meta, META.lastPage) < pages || holdsTrees(fd, meta, pageBytes, pages)) return { needsRollback };
  // A running system may have reused pages while they were being read here. It checked the file when it started.
  if (!header.equals(readStart(fd, header.length))) return { needsRollback: false };
  throw cutShort();
}

/**
 * Picks the commit that LMDB will open, as `mdb_pick_meta` does. The first two pages describe the two newest commits,
 * which with `overlappingSync` may be unflushed. The middle of the first page describes the last flushed commit.
 */
function commitToOpen(header: Buffer, pageBytes: number): FileState & { meta: Buffer } {
  const idOf = (meta: Buffer): number => numberAt(meta, META.id);
  const isUnflushed = (meta: Buffer): boolean => (meta.readUInt16LE(META.flags) & UNFLUSHED) !== 0;
  const [even, flushed, odd] = [header, header.subarray(pageBytes / 2), header.subarray(pageBytes)];
  const [newest, previous] = idOf(even) >= idOf(odd) ? [even, odd] : [odd, even];
  // Until the machine goes down, the operating system has all that was written, flushed or not.
  if (!isUnflushed(newest) || numberAt(newest, META.boot) === bootId()) return { meta: newest, needsRollback: false };
  const previousIsSafer = idOf(flushed) === 0 || (!isUnflushed(previous) && idOf(previous) >= idOf(flushed));
  const meta = previousIsSafer ? previous : flushed;
  return { meta, needsRollback: idOf(meta) < idOf(newest) };
}

/** The id that LMDB records for this boot. If it is unknown here, `rollBack` is called and LMDB itself decides. */
function bootId(): number | undefined {
  try {
    return Number.parseInt(readFileSync('/proc/sys/kernel/random/boot_id', 'latin1'), 16);
  } catch {
    return undefined;
  }
}

/** Whether every page that a commit uses is among the file's first `pages`. It reads the trees, but no large value. */
function holdsTrees(fd: number, meta: Buffer, pageBytes: number, pages: number): boolean {
  const rootOf = (bytes: Buffer, tree: number): number[] =>
    bytes.readUInt16LE(tree + TREE.depth) === 0 ? [] : [numberAt(bytes, tree + TREE.root)];
  const unread = [...rootOf(meta, META.freeTree), ...rootOf(meta, META.mainTree)];
  const page = Buffer.alloc(pageBytes);
  try {
    for (let visited = 0; unread.length > 0; visited++) {
      const number = unread.pop()!;
      // More visits than pages would be a cycle.
      if (number >= pages || visited >= pages) return false;
      readSync(fd, page, 0, pageBytes, number * pageBytes);
      const isBranch = (page.readUInt16LE(PAGE.flags) & BRANCH) !== 0;
      for (let pointer = 0; pointer < page.readUInt16LE(PAGE.pointerBytes); pointer += 2) {
        const node = PAGE.pointers + page.readUInt16LE(PAGE.pointers + pointer);
        const flags = page.readUInt16LE(node + NODE.flags);
        const value = node + NODE.key + page.readUInt16LE(node + NODE.keyBytes);
        if (isBranch) unread.push(page.readUIntLE(node, 6));
        else if (flags & TREE_VALUE) unread.push(...rootOf(page, value));
        else if (flags & OVERFLOW_VALUE) {
          if (numberAt(page, value + OVERFLOW.first) + numberAt(page, value + OVERFLOW.pages) > pages) return false;
        }
      }
    }
    return true;
  } catch (error) {
    // An offset pointed outside its page, so the page does not belong to a tree.
    if (error instanceof RangeError) return false;
    throw error;
  }
}

const numberAt = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64LE(at));

/** Reads the file's first `length` bytes, or all of a shorter file. */
function readStart(fd: number, length: number): Buffer {
  const bytes = Buffer.alloc(Math.min(length, fstatSync(fd).size));
  return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, 0));
}
