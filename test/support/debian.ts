import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const run = promisify(execFile);

export const TOOLS_DIR = fileURLToPath(new URL('../../.tools', import.meta.url));
const STEP_TIMEOUT_MS = 300_000;

export const foldersOf = (path = process.env.PATH ?? ''): string[] => path.split(delimiter).filter(Boolean);

export const hasApt = (folders: string[]): boolean =>
  ['apt-get', 'dpkg-deb'].every((name) => findProgram(name, folders));

export function findProgram(name: string, folders: string[]): string | undefined {
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/**
 * Unpacks Debian's packages into a scratch folder, with no need for root, and lets `keep` move out what it wants.
 * `dependencies` adds those that this machine lacks.
 */
export async function unpackPackages<Result>(
  names: string[],
  { toolsDir, dependencies = false }: { toolsDir: string; dependencies?: boolean },
  keep: (root: string) => Promise<Result>,
): Promise<Result> {
  await mkdir(toolsDir, { recursive: true });
  const scratch = await mkdtemp(join(toolsDir, 'apt-'));
  try {
    const privateState = await createAptState(scratch);
    const archives = join(scratch, 'cache/archives');
    const options = { cwd: archives, timeout: STEP_TIMEOUT_MS };
    // One broken third-party source fails the whole update, though the list that matters may have arrived.
    const update = await run('apt-get', [...privateState, 'update'], options).catch((error: Error) => ({
      stderr: error.message,
    }));
    const download = dependencies
      ? ['install', '--download-only', '--reinstall', '--no-install-recommends', '-o', 'Debug::NoLocking=1']
      : ['download'];
    await run('apt-get', [...privateState, ...download, ...names], options).catch((error: Error) => {
      throw new Error(`${update.stderr}\n${error.message}`.trim());
    });
    const debs = (await readdir(archives)).filter((name) => name.endsWith('.deb'));
    if (debs.length === 0) throw new Error('apt-get left no package');
    for (const deb of debs) await run('dpkg-deb', ['-x', deb, join(scratch, 'root')], options);
    return await keep(join(scratch, 'root'));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Options that keep apt's lists and caches in `folder`: the machine's own may be empty, and only root can fill them. */
async function createAptState(folder: string): Promise<string[]> {
  await mkdir(join(folder, 'lists/partial'), { recursive: true });
  await mkdir(join(folder, 'cache/archives/partial'), { recursive: true });
  // The machine's update hooks would clean and refresh its own caches.
  const config = join(folder, 'apt.conf');
  await writeFile(config, '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n');
  return ['-qq', '-c', config, '-o', `Dir::State::Lists=${folder}/lists`, '-o', `Dir::Cache=${folder}/cache`];
}

export interface ProgramPlaces {
  path?: string;
  toolsDir?: string;
}

/** A program that is one file: the one on PATH, else the one in `.tools/`, else Debian's. `command` installs it by hand. */
export async function debianProgram(
  { name, debianPackage, command }: { name: string; debianPackage: string; command: string },
  { path, toolsDir = TOOLS_DIR }: ProgramPlaces = {},
): Promise<string> {
  const file = process.platform === 'win32' ? `${name}.exe` : name;
  const present = findProgram(file, [...foldersOf(path), toolsDir]);
  if (present) return present;

  const advice = `Run \`${command}\`, or put the program in ${toolsDir}.`;
  if (!hasApt(foldersOf(path))) throw new Error(`${name} is not on PATH. ${advice}`);
  try {
    return await unpackPackages([debianPackage], { toolsDir }, async (root) => {
      const unpacked = findProgram(file, [join(root, 'usr/sbin'), join(root, 'usr/bin')]);
      if (!unpacked) throw new Error(`the package ${debianPackage} holds no ${name}`);
      // A rename is atomic, so a test run that starts meanwhile never sees half a program.
      await rename(unpacked, join(toolsDir, file));
      return join(toolsDir, file);
    });
  } catch (cause) {
    throw new Error(`${name} is not on PATH, and apt could not fetch it. ${advice}`, { cause });
  }
}

export const promtoolPath = (places?: ProgramPlaces): Promise<string> =>
  debianProgram({ name: 'promtool', debianPackage: 'prometheus', command: 'brew install prometheus' }, places);

export const nginxPath = (places?: ProgramPlaces): Promise<string> =>
  debianProgram({ name: 'nginx', debianPackage: 'nginx', command: 'brew install nginx' }, places);
