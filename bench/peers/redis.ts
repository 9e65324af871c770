import { freePort } from '../../test/support/opa.js';
import { LOOPBACK, type Server, startServerProcess } from './server-process.js';
import { type ServerProgram, serverPath, versionNumber } from './server-program.js';

export async function findRedis(): Promise<ServerProgram> {
  const path = await serverPath('redis-server', 'redis-server');
  return { path, version: `Redis ${await versionNumber(path)}` };
}

/** It syncs each write to the disk before it answers. That log is all it needs, so it takes no snapshots. */
export async function startRedis(program: string, folder: string): Promise<Server> {
  const port = await freePort();
  const settings = { bind: LOOPBACK, port, dir: folder, appendonly: 'yes', appendfsync: 'always', save: '' };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const stop = await startServerProcess(program, args, { readyText: 'Ready to accept connections' });
  return { host: LOOPBACK, port, stop };
}
