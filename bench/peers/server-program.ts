import { execFile } from 'node:child_process';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram, foldersOf, TOOLS_DIR } from '../../test/support/debian.js';

const run = promisify(execFile);

const INSTALL_TIMEOUT_MS = 300_000;

export interface ServerProgram {
  path: string;
  /** Such as `Redis 8.0.1`. */
  version: string;
}

/** The program on PATH or in `folders`, else the one in `.tools/`, else conda-forge's, installed there. */
export async function serverPath(name: string, condaPackage: string, folders: string[] = []): Promise<string> {
  const prefix = join(TOOLS_DIR, condaPackage);
  const present = findProgram(name, [...foldersOf(), ...folders, join(prefix, 'bin')]);
  if (present) return present;
  if (!findProgram('micromamba', foldersOf())) throw new Error(`${name} is not on PATH. Install it, or micromamba.`);

  console.error(`Installing ${condaPackage} from conda-forge in .tools`);
  await mkdir(TOOLS_DIR, { recursive: true });
  const wanted = ['--override-channels', '-c', 'conda-forge', condaPackage];
  try {
    // It holds the paths of its own files, so it cannot be made elsewhere and then moved.
    await run('micromamba', ['create', '-qy', '-p', prefix, ...wanted], { timeout: INSTALL_TIMEOUT_MS });
    return join(prefix, 'bin', name);
  } catch (cause) {
    await rm(prefix, { recursive: true, force: true });
    throw new Error(`${name} is not on PATH, and micromamba could not fetch ${condaPackage}. Install it.`, { cause });
  }
}

export async function versionNumber(path: string, user: { uid?: number; gid?: number } = {}): Promise<string> {
  const { stdout } = await run(path, ['--version'], user);
  return /\d+(\.\d+)+/.exec(stdout)?.[0] ?? stdout.trim();
}
