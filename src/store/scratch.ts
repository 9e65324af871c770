import { accessSync, constants, lstatSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CallboardError, messageOf } from '../base/errors.js';
import { connectToOwner, lockFolder } from './folder-lock.js';
import { type Database, databaseFile, openFile } from './lmdb-files.js';

/** A folder that is younger than this may be about to be locked. */
const LOCKING_MS = 60_000;

/** This user's folder for caches and scratch stores. It is private, because they hold every actor's state. */
export function temporaryRoot(...lastResorts: string[]): string {
  const uid = process.getuid?.();
  // `/var/tmp` is on a disk, and survives a reboot. `/tmp` may be in memory.
  const parents = process.env.TMPDIR ? [] : ['/var/tmp', tmpdir(), ...lastResorts];
  const root = join(parents.find(isWritable) ?? tmpdir(), `callboard-${uid ?? 'cache'}`);
  mkdirSync(root, { recursive: true, mode: 0o700 });
  if (uid === undefined || lstatSync(root).uid === uid) return root;
  throw new Error(`${root} belongs to another user`);
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** A database in a folder of its own, for data that need not outlast the process and may not fit in the heap. */
export async function openScratch(): Promise<{ path: string; database: Database; close(): Promise<void> }> {
  try {
    // A container with a read-only file system can still write to shared memory.
    const root = temporaryRoot('/dev/shm');
    await Promise.allSettled(readdirSync(root).map((name) => name.startsWith('.scratch-') && sweep(join(root, name))));
    const path = mkdtempSync(join(root, '.scratch-'));
    const { database, server, release } = await lockFolder(path, () => openFile(databaseFile(path), { noSync: true }));
    server.on('connection', (socket) => socket.destroy());
    const close = async (): Promise<void> => {
      await database.close();
      release();
      rmSync(path, { recursive: true, force: true });
    };
    return { path, database, close };
  } catch (cause) {
    const advice = 'Set TMPDIR to a folder that the process may write to.';
    throw new CallboardError('STORE_FAILED', `cannot make a temporary store: ${messageOf(cause)}. ${advice}`, {
      cause,
    });
  }
}

/** Removes the folder if its process has died. */
async function sweep(path: string): Promise<void> {
  if (lstatSync(path).mtimeMs > Date.now() - LOCKING_MS || (await connectToOwner(path))?.destroy()) return;
  rmSync(path, { recursive: true, force: true });
}
