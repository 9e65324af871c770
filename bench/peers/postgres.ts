import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chownSync, existsSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { freePort } from '../../test/support/opa.js';
import { LOOPBACK, type Server, startServerProcess } from './server-process.js';
import { type ServerProgram, serverPath, versionNumber } from './server-program.js';

/** Debian keeps a folder for each version here, and none of them on PATH. */
const DEBIAN_FOLDER = '/usr/lib/postgresql';
const NOBODY = 65534;
const ROLE = 'bench';

/** Postgres refuses to run as root. */
const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;

export async function findPostgres(): Promise<ServerProgram> {
  const versions = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER) : [];
  const folders = versions.sort((a, b) => Number(b) - Number(a)).map((name) => join(DEBIAN_FOLDER, name, 'bin'));
  const path = realpathSync(await serverPath('postgres', 'postgresql', folders));
  return { path, version: `Postgres ${await versionNumber(path, user)}` };
}

/** A new database with the default settings, so it syncs each commit to the disk. */
export async function startPostgres(program: string, folder: string): Promise<Server & { url: string }> {
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  const password = randomUUID();
  writeFileSync(join(folder, 'password'), password);
  if (user) chownSync(join(folder, 'password'), user.uid, user.gid);
  const access = ['-U', ROLE, '--auth=scram-sha-256', '--pwfile=password'];
  execFileSync(join(dirname(program), 'initdb'), ['-D', 'data', '-E', 'UTF8', '--no-locale', ...access], options);

  const port = await freePort();
  const args = ['-D', 'data', '-h', LOOPBACK, '-p', String(port), '-c', 'unix_socket_directories='];
  const stop = await startServerProcess(program, args, { ...options, readyText: 'ready to accept connections' });
  return { host: LOOPBACK, port, url: `postgresql://${ROLE}:${password}@${LOOPBACK}:${port}/postgres`, stop };
}
