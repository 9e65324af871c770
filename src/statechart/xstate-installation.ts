import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** One installation of XState. Agents may be built with another than the one that callboard imports. */
export interface Installation {
  exports: Record<string, unknown>;
  folder: string;
  version: string | undefined;
  /** Its main file, and those that it loads. */
  files: string[];
}

/** XState's main file, in each of its major versions. */
const MAIN_FILE = /[\\/](xstate(\.development)?\.cjs\.js|lib[\\/]index\.js)$/;

/**
 * The installation that a class of machines comes from, unless it is in a bundle. XState does not export its version,
 * but Node loads it as CommonJS, however it is imported, and so keeps it in a cache under the name of its file.
 */
export function installationOf(machineClass: unknown): Installation | undefined {
  const { cache } = createRequire(import.meta.url);
  for (const file in cache) {
    if (!MAIN_FILE.test(file)) continue;
    const exports: Record<string, unknown> = Object(cache[file]?.exports);
    // In XState 4 a machine is a StateNode.
    const exported = ['StateMachine', 'StateNode'].filter((name) => Object.hasOwn(exports, name));
    if (!exported.some((name) => exports[name] === machineClass)) continue;
    const folder = dirname(dirname(file));
    const files = [file, ...cache[file]!.children.map(({ filename }) => filename)];
    return { exports, folder, version: versionIn(folder), files };
  }
  return undefined;
}

/** `undefined` if the files have gone since they were loaded. */
export function checksumOf({ files }: Installation): string | undefined {
  try {
    return files.reduce((hash, file) => hash.update(readFileSync(file)), createHash('sha1')).digest('hex');
  } catch {
    return undefined;
  }
}

function versionIn(folder: string): string | undefined {
  try {
    const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    return name === 'xstate' ? version : undefined;
  } catch {
    return undefined;
  }
}
