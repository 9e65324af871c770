import { describe, expect, it } from 'vitest';
import { startNode } from '../cli/child.js';
import { fixture } from './support.js';

function run(settings: object, nodeOptions = '', ...flags: string[]) {
  const env = { NODE_OPTIONS: nodeOptions };
  return startNode([...flags, fixture('heap-host.js'), JSON.stringify(settings)], { env }).ended;
}

describe("Node's flag for the heap", () => {
  it.each([
    ['--max-old-space-size=256', []],
    ['--no-warnings "--max_old_space_size=256"', []],
    ['', ['--max-old-space-size=256']],
    ['--max-old-space-size=4096', ['--max-old-space-size=256']],
  ])('is refused below shardHeapMb (NODE_OPTIONS: %s, command line: %j)', async (nodeOptions, flags) => {
    const { code, stdout } = await run({ shardHeapMb: 2048 }, nodeOptions, ...flags);
    expect(stdout).toContain('INVALID_OPTION `shardHeapMb` is 2048, but Node runs with --max-old-space-size=256');
    expect(code).toBe(1);
  });

  it('is refused as --max-heap-size too', async () => {
    expect((await run({ shardHeapMb: 2048 }, '', '--max-heap-size=300')).stdout).toContain('--max-heap-size=300');
  });

  it('gets a warning above shardHeapMb, and none if they agree', { tags: 'slow' }, async () => {
    const above = await run({ shardHeapMb: 128 }, '--max-old-space-size=256');
    expect(above).toMatchObject({ stdout: 'taken\n', stderr: expect.stringContaining('shardHeapMb has no effect') });
    const same = await run({ shardHeapMb: 256, logger: 'warn' }, '--max-old-space-size=256');
    expect(same).toEqual({ code: 0, stdout: 'taken\n', stderr: '' });
  });

  it.each([
    ['grow', 64, "its shard's heap passed 64 MiB (--max-old-space-size)"],
    ['growBuffers', 600, 'grew by more than 300 MiB during it (--max-old-space-size)'],
  ])(
    'is the limit that stops a turn (%s) when shardHeapMb is left out',
    { tags: 'slow' },
    async (fault, mb, reason) => {
      const { code, stdout, stderr } = await run({ fault }, `--max-old-space-size=${mb}`);
      expect(stdout).toContain(reason);
      expect(stderr).not.toContain('shardHeapMb');
      expect(code).toBe(0);
    },
  );

  it('does not count if the program set it only for its children', async () => {
    const settings = { shardHeapMb: 2048, laterNodeOptions: '--max-old-space-size=64' };
    expect(await run(settings)).toMatchObject({ code: 0, stdout: 'taken\n' });
  });
});
