import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import type { System, SystemOptions } from 'callboard';
import { expect } from 'vitest';
import { cli } from '../cli/child.js';
import { eventually, scratchFolder, upTo } from '../support/systems.js';

export const agents = fileURLToPath(new URL('./agents.js', import.meta.url));

export const policy: SystemOptions['policy'] = ({ tool }) => ({
  effect: tool === 'gated' ? 'require_approval' : 'allow',
});

/** In the key of each actor that is to be purged, and in all its data. */
export const [KEY, SECRET] = ['ann-purged', 'her-secret'];
/** In the data of the actors that stay. */
export const STAYS = 'this-stays';

/** The files under a folder that have one of the markers. A file may be removed while they are read. */
export function filesWith(folder: string, markers = [KEY, SECRET]): string[] {
  const read = <Result>(work: () => Result): Result | undefined => {
    try {
      return work();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  };
  const within = (path: string): string[] =>
    (read(() => readdirSync(path, { withFileTypes: true })) ?? []).flatMap((entry) => {
      const file = join(path, entry.name);
      // Closing an LMDB lock file would give up this process's locks on it.
      if (entry.name.endsWith('-lock') || !entry.isFile()) return entry.isDirectory() ? within(file) : [];
      const bytes = read(() => readFileSync(file));
      return markers.some((marker) => bytes?.includes(marker)) ? [relative(folder, file)] : [];
    });
  return within(folder);
}

/** The lines of a new backup that have one of the markers. */
export async function backupWith(where: string[], markers = [KEY, SECRET]): Promise<string[]> {
  const file = join(scratchFolder(), 'backup');
  expect(await cli(['export', file, ...where])).toMatchObject({ code: 0 });
  const lines = gunzipSync(readFileSync(file)).toString().split('\n');
  return lines.filter((line) => markers.some((marker) => line.includes(marker)));
}

/** Gives actors, in every state of life, every kind of record, and others some beside them. Returns those to purge. */
export async function fill(system: System<any>): Promise<[agent: string, key: string][]> {
  const lives = ['idle', 'gated', 'slow', 'listen', 'remind', 'doom', 'finish', 'crash'];
  const actors = lives.map((life): [string, string] => [life === 'crash' ? 'strict' : 'customer', `${KEY}-${life}`]);
  async function live(agent: string, key: string, life: string, data: string): Promise<void> {
    const send = (type: string, more = '') => system.send(agent, key, { type, data: data + more });
    for (const type of ['note', 'judge', 'shout', 'checked']) await send(type);
    // It has pages of its own in LMDB, and the calls fill more than the head of their history.
    await send('note', ' '.repeat(9000) + data);
    await Promise.all(upTo(3).map(() => send('quick', '.'.repeat(900))));
    await system.ask(agent, key, { type: 'read', data }, { id: 'repeatable' });
    for (const type of [life, 'note', 'note']) await send(type);
  }
  await Promise.all(
    actors.flatMap(([agent, key], at) => [
      live(agent, key, lives[at]!, SECRET),
      live(agent, `other-${at}`, lives[at]!, STAYS),
    ]),
  );
  await eventually(async () => expect(await system.approvals.list()).toHaveLength(2));
  return actors;
}

/** A tool that runs until it is cancelled, and then says what it was given. */
export const services = {
  slow: (given: unknown, { signal }: { signal: AbortSignal }) =>
    new Promise((_, reject) => signal.addEventListener('abort', () => reject(new Error(`gave up on ${given}`)))),
};
