import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inPackage } from '../../base/in-package.js';
import { loadDependency } from '../../base/lazy.js';

type Ranges = Record<string, string>;

const ROOT = resolve(fileURLToPath(inPackage('')));

/** What a new project asks npm for: the ranges that this package is tested with, and this package itself. */
export function versions(): Ranges {
  const own = loadDependency<{ version: string } & Record<`${'d' | 'devD' | 'peerD'}ependencies`, Ranges>>(
    '../../package.json',
  );
  return {
    ...own.devDependencies,
    ...own.dependencies,
    ...own.peerDependencies,
    callboard: origin() ?? `^${own.version}`,
  };
}

/** The checkout, tarball or repository that this copy came from. A registry may have other code under its version. */
function origin(): string | undefined {
  const modules = dirname(ROOT);
  if (basename(modules) !== 'node_modules') return existsSync(join(ROOT, 'src')) ? `file:${ROOT}` : undefined;
  const lock = join(modules, '.package-lock.json');
  if (!existsSync(lock)) return undefined;
  const { packages } = loadDependency<{ packages: Record<string, { resolved?: string }> }>(lock);
  const resolved = packages[`node_modules/${basename(ROOT)}`]?.resolved ?? '';
  if (resolved.startsWith('file:')) return `file:${resolve(dirname(modules), resolved.slice('file:'.length))}`;
  // Not one with a password or token, which would be committed with the new project.
  return /^git\+(ssh:\/\/git@|\w+:\/\/)[^@]+$/.test(resolved) ? resolved : undefined;
}
