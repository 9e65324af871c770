import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, rmSync, symlinkSync, unlinkSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { basename, dirname, join, resolve } from 'node:path';
import { CallboardError } from '../base/errors.js';
import { readJsonFile, writeJsonFile } from './json-file.js';
import type { Database } from './lmdb-files.js';

// The owner of a data folder listens on a local socket, which the file `owner` names. The operating system closes the
// socket however the process ends. A process id would not do as a lock: ids are reused, in a container at every start.

const MAX_SOCKET_PATH_BYTES = 100;

interface Owner {
  pid: number;
  /** The socket's file name. It is not a full path, because containers may mount the folder in different places. */
  socket: string;
}

const ownerFile = (dataDir: string): string => join(dataDir, 'owner');

const readOwner = (dataDir: string): Owner | undefined => readJsonFile<Owner>(ownerFile(dataDir));

const socketFile = (dataDir: string, { socket }: Owner): string => resolve(dataDir, basename(socket));

/** A socket's path is silently cut off at about 100 bytes, so a longer one is reached through a temporary link. */
async function atSocket<Result>(
  dataDir: string,
  owner: Owner,
  use: (path: string) => Promise<Result>,
): Promise<Result> {
  if (process.platform === 'win32') return use(`\\\\.\\pipe\\callboard-${owner.socket}`);
  const path = socketFile(dataDir, owner);
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES) return use(path);
  // Not `tmpdir()`, which may be too long itself.
  const link = `/tmp/callboard-${randomBytes(12).toString('hex')}`;
  symlinkSync(dirname(path), link);
  try {
    return await use(join(link, basename(path)));
  } finally {
    unlinkSync(link);
  }
}

async function reach(dataDir: string, owner: Owner | undefined): Promise<Socket | undefined> {
  if (!owner) return undefined;
  const attempt = (path: string) =>
    new Promise<Socket | undefined>((found, reject) => {
      const socket = connect(path, () => found(socket));
      socket.on('error', (error: NodeJS.ErrnoException) => {
        if (error.code === 'ENOENT' || error.code === 'ECONNREFUSED') found(undefined);
        else reject(error);
      });
    });
  return atSocket(dataDir, owner, attempt);
}

/** A connection to the process that has the folder, if one does. */
export function connectToOwner(dataDir: string): Promise<Socket | undefined> {
  return reach(dataDir, readOwner(dataDir));
}

export interface FolderLock {
  /** The command line reaches the running system through this. */
  server: Server;
  /** The database that `open` gave. Whoever has the lock closes it. */
  database: Database;
  /** False once somebody has removed or replaced the folder. */
  held(): boolean;
  release(): void;
}

/** Makes the folder if need be and takes it, or throws `STORE_LOCKED`. `open` is called only if the folder seems free. */
export async function lockFolder(dataDir: string, open: () => Database): Promise<FolderLock> {
  // The folder holds every actor's state, and its socket gives control of the system.
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const previous = readOwner(dataDir);
  const locked = (): CallboardError =>
    new CallboardError(
      'STORE_LOCKED',
      `the data folder ${dataDir} is in use by process ${readOwner(dataDir)?.pid}. Stop it, or give this system another dataDir.`,
    );
  if ((await reach(dataDir, previous))?.destroy()) throw locked();

  const owner: Owner = { pid: process.pid, socket: `${randomBytes(6).toString('hex')}.sock` };
  const server = createServer((socket) => socket.on('error', () => {}).unref()).unref();
  await atSocket(dataDir, owner, (path) => once(server.listen({ path, exclusive: true }), 'listening'));
  const release = (): void => {
    server.close();
    rmSync(socketFile(dataDir, owner), { force: true });
  };
  let database: Database | undefined;
  try {
    if (process.platform !== 'win32') chmodSync(socketFile(dataDir, owner), 0o600);
    database = open();
    // LMDB's write lock decides between two processes that found the same owner dead.
    database.transactionSync(() => {
      if (readOwner(dataDir)?.socket !== previous?.socket) throw locked();
      writeJsonFile(ownerFile(dataDir), owner);
    });
    if (previous) rmSync(socketFile(dataDir, previous), { force: true });
  } catch (error) {
    release();
    await database?.close();
    throw error;
  }
  return { server, database, held: () => readOwner(dataDir)?.socket === owner.socket, release };
}
