import { execSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';

const changedAt = (path: string) => statSync(new URL(path, import.meta.url), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Installs the peers' packages in this folder, unless they are there and no older than the lockfile. */
export function installPeers(): void {
  if (changedAt('./node_modules/.package-lock.json') >= changedAt('./package-lock.json')) return;
  console.error("Installing the peers' packages in bench/peers");
  execSync('npm ci --ignore-scripts --no-audit --no-fund', {
    cwd: new URL('.', import.meta.url),
    stdio: ['ignore', 2, 2],
  });
}

export function installedVersion(packageName: string): string {
  return JSON.parse(readFileSync(new URL(`./node_modules/${packageName}/package.json`, import.meta.url), 'utf8'))
    .version;
}
