import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { scratchFolder, startSystem } from '../support/systems.js';
import { fixture } from './support.js';

it('lets a healthy shard finish its step before it is ended, since an end inside LMDB aborts the process', async () => {
  const file = join(scratchFolder(), 'turn');
  const system = await startSystem({ agents: fixture('slow-turn.js'), workers: 1 });
  system.send('slow', 'k', { type: 'work', data: file }).catch(() => {});
  await vi.waitUntil(() => existsSync(file), { interval: 1, timeout: 30_000 });
  await system.stop({ timeoutMs: 0 });
  expect(readFileSync(file, 'utf8')).toBe('ended');
});
