import { expect, it } from 'vitest';
import { fromRoot, startNode } from '../cli/child.js';

// More than 50 conversations, so that their replies are paced. The suite fails if one is not whole.
it("the benchmark's streams suite times the first token of each way", { timeout: 240_000 }, async () => {
  const flags = ['--suite', 'streams', '--conversations', '80', '--replies', '1x10', '--json'];
  const { code, stdout, stderr } = await startNode(['--import', 'tsx', fromRoot('bench/main.ts'), ...flags]).ended;
  expect(code, stderr).toBe(0);
  const { streams, targets } = JSON.parse(stdout);
  const timed = streams[0].rows.filter(({ p50, p99 }) => p50 > 0 && p99 >= p50).map(({ way }) => way);
  expect([timed, targets.length]).toEqual([['provider', 'do-stream', 'stream-text', 'embedded'], 1]);
});
