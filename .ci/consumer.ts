// A user's project: a folder outside the checkout, with callboard installed in it.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export type Manifest = Record<'scripts' | 'dependencies' | 'devDependencies', Record<string, string>>;

export const ROOT = fileURLToPath(new URL('..', import.meta.url));
export const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

export const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'callboard-check-')));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

interface RunOptions {
  /** The Node that the command, and whatever it starts, finds first. */
  node?: string;
  env?: Record<string, string>;
  timeoutMs?: number;
}

/** Rejects, with all that the command printed, unless it exits with 0. */
export function run(
  cwd: string,
  [command, ...args]: string[],
  { node = process.execPath, env, timeoutMs = 600_000 }: RunOptions = {},
): Promise<{ stdout: string; stderr: string }> {
  // Under npx, the checkout's programs and npm's settings for it would reach the project.
  const folders = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(CALLBOARD_|OTEL_|NODE_OPTIONS|NODE_PATH|npm_(package|lifecycle|config_local_prefix))/.test(name),
  );
  const PATH = [dirname(node), join(cwd, 'node_modules/.bin'), ...folders].join(delimiter);
  const variables = { ...Object.fromEntries(inherited), PATH, npm_config_update_notifier: 'false', ...env };
  return new Promise((resolve, reject) => {
    const options = { cwd, env: variables, timeout: timeoutMs, killSignal: 'SIGKILL', maxBuffer: 2 ** 26 } as const;
    execFile(command!, args, options, (error, stdout, stderr) => {
      if (!error) return resolve({ stdout, stderr });
      const end = error.killed ? `did not end in ${timeoutMs / 1000} s` : `failed (${error.code ?? error.signal})`;
      reject(new Error(`\`${[command, ...args].join(' ')}\` ${end} in ${cwd}\n${stdout}${stderr}`));
    }).stdin!.end();
  });
}

export function write(file: string, content: string | object): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
}

/** The path of a tarball of the checkout, freshly built. */
export async function pack(): Promise<string> {
  await run(ROOT, ['npm', 'pack', '--pack-destination', scratch]);
  return join(scratch, `${manifest.name}-${manifest.version}.tgz`);
}

/** A package with the range that a manifest gives it. */
export const rangedBy = ({ dependencies, devDependencies }: Manifest, name: string): string =>
  `${name}@${devDependencies[name] ?? dependencies[name]}`;

/** A package with the range that callboard is developed against. */
export const tested = (name: string): string => rangedBy(manifest, name);

/** Makes a project and installs packages in it. A package that does not support this Node fails the install. */
export async function install(folder: string, packages: string[], node = process.execPath): Promise<void> {
  write(join(folder, 'package.json'), { name: 'consumer', private: true, type: 'module' });
  const flags = ['--engine-strict', '--prefer-offline', '--no-audit', '--no-fund'];
  await run(folder, ['npm', 'install', ...flags, ...packages], { node });
}

export const TSC = [process.execPath, join(ROOT, 'node_modules/typescript/bin/tsc')];
