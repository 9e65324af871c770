// @module-tag slow
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { scratchFolder } from '../support/systems.js';

it('keeps the heap level while 100,000 actors are activated and passivated five times', {
  timeout: 180_000,
}, async () => {
  const file = fileURLToPath(new URL('./heap.mjs', import.meta.url));
  const { rounds, last } = JSON.parse((await promisify(execFile)(process.execPath, ['--expose-gc', file])).stdout);
  expect(rounds).toMatchObject(Array(5).fill({ active: 100_000, left: 0 }));
  expect(last.context).toEqual({ ticks: 4 });
  // One small object left behind for each activation would add several times this.
  // The heap rises between folds and falls at each, so each pair of rounds counts with its lower figure.
  const lower = (from: number) => Math.min(rounds[from].heapBytes, rounds[from + 1].heapBytes);
  expect(lower(3) - lower(1)).toBeLessThan(1_500_000);
});

it('keeps neither the timers nor the mailboxes of idle actors in the heap', { timeout: 300_000 }, async () => {
  const file = fileURLToPath(new URL('./idle-heap.mjs', import.meta.url));
  const stats = JSON.parse((await promisify(execFile)(process.execPath, [file, scratchFolder()])).stdout);
  expect(stats).toMatchObject({ inMailboxes: 80_000, shardRestarts: 0 });
});
