import { readdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { connectToOwner } from '../folder-lock.js';
import type { LogFloors } from './cache.js';
import { upToIn } from './lmdb-cache.js';

const folderOfSystem = (name: string): string | undefined => /^(.*)-\d+$/.exec(name)?.[1];

/**
 * Removes the caches that their logs have left behind, which may hold actors that have been purged since. Nothing could
 * use them again. It looks in a node's own folder, and in those beside it whose nodes are gone.
 */
export async function dropStaleCaches(own: string, { floorOf, inUse }: LogFloors): Promise<void> {
  const root = dirname(own);
  for (const name of namesIn(root).filter((one) => folderOfSystem(one) === folderOfSystem(basename(own)))) {
    const folder = join(root, name);
    if (folder !== own && (await connectToOwner(folder))?.destroy()) continue;
    const partitions = new Set(namesIn(folder).flatMap((file) => /^partition-(\d+)-/.exec(file)?.[1] ?? []));
    for (const partition of Array.from(partitions, Number)) {
      const isFree = (): boolean => folder !== own || !inUse(partition);
      const floor = isFree() ? await floorOf(partition) : 0;
      const files = namesIn(folder).filter((file) => file.startsWith(`partition-${partition}-`));
      const paths = files.map((file) => join(folder, file));
      const isBehind = (path: string): boolean => (upToIn(path, partition)?.sequence ?? 0) < floor;
      if (floor > 1 && isFree() && paths.filter((path) => path.endsWith('.mdb')).every(isBehind))
        for (const path of paths) rmSync(path, { force: true });
    }
  }
}

/** Whoever may remove a cache may remove its folder too. */
function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code!)) return [];
    throw error;
  }
}
