import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CallboardError, messageOf } from '../../base/errors.js';
import { type FolderLock, lockFolder } from '../folder-lock.js';
import { readJsonFile, writeJsonFile } from '../json-file.js';
import { type Database, openDatabase } from '../lmdb-files.js';
import { temporaryRoot } from '../scratch.js';
import type { Caches } from './cache.js';
import { LmdbCache } from './lmdb-cache.js';
import { dropStaleCaches } from './stale-caches.js';

const CRASHES_TO_DROP_CACHES = 3;
const CRASH_PERIOD_MS = 3_600_000;

interface Taken {
  path: string;
  name: string;
  lock: FolderLock;
}

/** Takes a folder for a node's caches: the first of `SYSTEM-0`, `SYSTEM-1` and so on that no other node has locked. */
export async function openCaches(system: string, dataDir: string | undefined): Promise<Caches> {
  const take = (): Promise<Taken> => takeFree(system, dataDir);
  let current = take();
  return {
    name: (await current).name,
    async open(partition) {
      // If the folder was removed, another node may have made it again. Lock one afresh, so that they never share a file.
      current = current.then((taken) => {
        if (taken.lock.held()) return taken;
        taken.lock.release();
        return take();
      }, take);
      return new LmdbCache((await current).path, partition);
    },
    dropStale: async (floors) => dropStaleCaches((await current).path, floors),
    async close() {
      const taken = await current.catch(() => undefined);
      if (taken?.lock.held()) rmSync(startsFile(taken.path), { force: true });
      taken?.lock.release();
    },
  };
}

async function takeFree(system: string, dataDir: string | undefined): Promise<Taken> {
  try {
    const root = dataDir === undefined ? temporaryRoot() : resolve(dataDir, 'cache');
    for (let number = 0; ; number++) {
      const taken = await tryToTake(join(root, `${system}-${number}`));
      if (taken) return taken;
    }
  } catch (cause) {
    const advice = 'Give it a folder on a local disk that it may write to, with `dataDir` (--data-dir).';
    throw new CallboardError('STORE_FAILED', `the node cannot make its cache: ${messageOf(cause)}. ${advice}`, {
      cause,
    });
  }
}

/** The file holds no data: it is opened only for its write lock. So a damaged one is simply made again. */
function openMutex(file: string): Database {
  try {
    return openDatabase(file);
  } catch {
    rmSync(file, { force: true });
    return openDatabase(file);
  }
}

async function tryToTake(path: string): Promise<Taken | undefined> {
  try {
    const lock = await lockFolder(path, () => openMutex(join(path, 'lock.mdb')));
    lock.server.on('connection', (socket) => socket.destroy());
    await lock.database.close();
    const name = String(readJsonFile(join(path, 'name')) ?? randomBytes(6).toString('hex'));
    writeJsonFile(join(path, 'name'), name);
    noteStart(path);
    return { path, name, lock };
  } catch (error) {
    if (error instanceof CallboardError && error.code === 'STORE_LOCKED') return undefined;
    throw error;
  }
}

/** The times of the starts since the last clean stop. */
const startsFile = (folder: string): string => join(folder, 'starts');

/** LMDB ends the process when it meets some corrupt pages. So a node that keeps crashing begins with no cache. */
function noteStart(folder: string): void {
  const now = Date.now();
  const crashed = [readJsonFile<number[]>(startsFile(folder)) ?? []].flat().filter((at) => at > now - CRASH_PERIOD_MS);
  const drops = crashed.length >= CRASHES_TO_DROP_CACHES;
  for (const name of drops ? readdirSync(folder) : []) if (name.startsWith('partition-')) rmSync(join(folder, name));
  writeJsonFile(startsFile(folder), drops ? [now] : [...crashed, now]);
}
