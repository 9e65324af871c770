import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { System } from 'callboard';
import { beforeEach, describe, expect, it } from 'vitest';
import { startProgram } from '../support/programs.js';
import { eventually, scratchFolder, upTo } from '../support/systems.js';
import { fixture, nodeCommand } from '../system/support.js';
import { partitionsOf, untilShared, useServer } from './support.js';

const rig = useServer();
beforeEach(() => rig.reset());

const agents = fixture('sizes.js');
const keys = upTo(60).map((n) => `k${n}`);
const nodeIn = (dataDir: string, partitions = 1) => rig.node({ agents, dataDir, partitions });
const fileIn = (dataDir: string, partition = 0): string => {
  const folder = join(dataDir, 'cache/callboard-0');
  return join(
    folder,
    readdirSync(folder).find((name) => name.startsWith(`partition-${partition}-`) && name.endsWith('.mdb'))!,
  );
};

/** Enough to be folded into the cache. */
async function fill(system: System<any>, bytes: number): Promise<void> {
  await Promise.all(keys.map((key) => system.send('crowd', key, { type: 'grow', data: bytes })));
  await system.idle();
}

async function sizesIn(system: System<any>): Promise<number[]> {
  const views = await Promise.all(keys.map((key) => system.inspect('crowd', key)));
  return [...new Set(views.map((view) => (view?.context.text as string)?.length))];
}

async function runOnce(dataDir: string, bytes: number): Promise<void> {
  const node = await nodeIn(dataDir);
  await fill(node, bytes);
  await node.stop();
}

type Harm = (bytes: Buffer, at: number) => void;

/** Harms the file at each copy of this text. */
function corrupt(file: string, text: string, harm: Harm): void {
  const bytes = readFileSync(file);
  expect(bytes.includes(text)).toBe(true);
  for (let at = bytes.indexOf(text); at >= 0; at = bytes.indexOf(text, at + 1)) harm(bytes, at);
  writeFileSync(file, bytes);
}

describe('a corrupt cache', () => {
  const start = '"text":"xxxx';
  const zeroesBlock: Harm = (bytes, at) => bytes.fill(0, at + 8192, at + 12_288);

  it.each<[string, string, Harm]>([
    ['a value with another letter', start, (bytes, at) => bytes.write('y', at + 20)],
    ['a value with a zeroed block', start, zeroesBlock],
    ['a key with another letter', 'acrowd/k33', (bytes, at) => bytes.write('j', at + 7)],
    ['a zeroed page of keys', 'acrowd/k33', (bytes, at) => bytes.fill(0, at - (at % 4096), at - (at % 4096) + 4096)],
  ])('with %s is made again before a turn builds on it', { tags: 'slow' }, async (_, text, harm) => {
    const dataDir = scratchFolder();
    await runOnce(dataDir, 50_000);
    const file = fileIn(dataDir);
    corrupt(file, text, harm);
    const node = await nodeIn(dataDir);
    await Promise.all(keys.map((key) => node.send('crowd', key, { type: 'sleep' })));
    await node.idle();
    const texts = (await node.actors()).map(({ context }) => context.text === 'x'.repeat(50_000));
    expect([texts, (await node.stats()).deadLettered]).toEqual([keys.map(() => true), 0]);
    expect(fileIn(dataDir)).not.toBe(file);
  });

  it("is not taken for another partition's", { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const node = await nodeIn(dataDir, 2);
    await fill(node, 100_000);
    await node.stop();
    const [first, second] = [fileIn(dataDir), fileIn(dataDir, 1)];
    const bytes = readFileSync(first);
    cpSync(second, first);
    writeFileSync(second, bytes);
    expect(await sizesIn(await nodeIn(dataDir, 2))).toEqual([100_000]);
  });

  it('is kept out of the snapshot that would replace the log', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    await runOnce(dataDir, 50_000);
    const file = fileIn(dataDir);
    corrupt(file, start, zeroesBlock);
    const node = await rig.node({ agents, dataDir, partitions: 1, jetstream: { leaseMs: 1000 } });
    for (const n of upTo(40))
      await node.send('crowd', 'other', { type: 'grow', data: 500_000 + n }).then(() => node.idle());
    expect(fileIn(dataDir)).not.toBe(file);
    await node.stop();
    expect(await sizesIn(await nodeIn(scratchFolder()))).toEqual([50_000]);
  });

  it('is thrown away by a node that keeps crashing', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    await runOnce(dataDir, 50_000);
    const file = fileIn(dataDir);
    const options = { agents, nats: rig.server.url, dataDir, jetstream: { leaseMs: 500 }, hold: true };
    for (const _ of upTo(3)) {
      const doomed = startProgram(nodeCommand('host.js', options));
      await eventually(() => expect(doomed.lines).toContain('started'));
      expect(fileIn(dataDir)).toBe(file);
      doomed.child.kill('SIGKILL');
      await doomed.ended;
    }
    expect(await sizesIn(await nodeIn(dataDir))).toEqual([50_000]);
    expect(fileIn(dataDir)).not.toBe(file);
  });
});

describe('a node that starts again', () => {
  it('goes on with the cache that it has', async () => {
    const dataDir = scratchFolder();
    await runOnce(dataDir, 50_000);
    const file = fileIn(dataDir);
    expect(await sizesIn(await nodeIn(dataDir))).toEqual([50_000]);
    expect(fileIn(dataDir)).toBe(file);
  });

  it.each<[string, (file: string) => void]>([
    ['gone', (file) => rmSync(file)],
    ['cut short', (file) => truncateSync(file, statSync(file).size / 2)],
    ['overwritten', (file) => writeFileSync(file, 'x'.repeat(100_000))],
  ])('reads the log if its cache is %s', { tags: 'slow' }, async (_, damage) => {
    const dataDir = scratchFolder();
    await runOnce(dataDir, 50_000);
    damage(fileIn(dataDir));
    expect(await sizesIn(await nodeIn(dataDir))).toEqual([50_000]);
  });

  it.each([
    ['a few commits', 1],
    ['several snapshots', 8],
  ])('has what another node did meanwhile, in %s', { tags: 'slow' }, async (_, rounds) => {
    const dataDir = scratchFolder();
    await runOnce(dataDir, 50_000);
    const other = await nodeIn(scratchFolder());
    for (const round of upTo(rounds)) await fill(other, 50_000 + round);
    await other.stop();
    expect(await sizesIn(await nodeIn(dataDir))).toEqual([50_000 + rounds]);
  });

  it('pays no heed to the cache of an earlier system of the same name', { tags: 'slow' }, async () => {
    const [dataDir, earlier] = [scratchFolder(), scratchFolder()];
    await runOnce(earlier, 50_000);
    await rig.reset();
    await runOnce(dataDir, 60_000);
    cpSync(fileIn(earlier), fileIn(dataDir));
    expect(await sizesIn(await nodeIn(dataDir))).toEqual([60_000]);
  });

  it('is given the partitions that it had, also on a machine that it shares', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const [first, second] = [await nodeIn(dataDir, 16), await nodeIn(dataDir, 16)];
    await untilShared([[second, 8]]);
    const had = await partitionsOf(second);
    await second.stop();
    await untilShared([[first, 16]]);
    const third = await nodeIn(dataDir, 16);
    await untilShared([[third, 8]]);
    expect(await partitionsOf(third)).toEqual(had);
    expect(readdirSync(join(dataDir, 'cache'))).toEqual(['callboard-0', 'callboard-1']);
  });
});

describe('a running node', () => {
  it('goes on when its cache is removed, also through the death of its shard', { tags: 'slow' }, async () => {
    const dataDir = scratchFolder();
    const node = await nodeIn(dataDir);
    await fill(node, 50_000);
    rmSync(dataDir, { recursive: true });
    await fill(node, 50_001);
    await node.send('crowd', 'saboteur', { type: 'crash' });
    await node.idle();
    expect((await node.stats()).shardRestarts).toBeGreaterThan(0);
    expect(await sizesIn(node)).toEqual([50_001]);
  });

  it('keeps its log within a few times its live records', { tags: 'slow' }, async () => {
    const node = await nodeIn(scratchFolder());
    for (const round of upTo(20)) await fill(node, 50_000 + round);
    const streams = await rig.streams();
    const liveBytes = keys.length * 50_000;
    await eventually(async () =>
      expect((await streams.info('callboard_LOG_0')).state.bytes).toBeLessThan(3 * liveBytes),
    );
  });

  it('leaves its partitions to another when its disk is full', { tags: 'slow' }, async () => {
    const options = { agents, nats: rig.server.url, partitions: 2, jetstream: { leaseMs: 1000 } };
    const command = nodeCommand('host.js', { ...options, dataDir: scratchFolder(), hold: true });
    const limited = startProgram(['sh', '-c', 'ulimit -f 2048 && exec "$@"', 'sh', ...command]);
    await eventually(() => expect(limited.lines).toContain('started'));
    const node = await rig.node(options);
    await untilShared([[node, 1]]);
    await fill(node, 150_000);
    expect(await sizesIn(node)).toEqual([150_000]);
    await untilShared([[node, 2]]);
    limited.child.stdin!.end();
    const { stderr } = await limited.ended;
    expect(stderr).toContain('cannot write to its cache');
    expect(stderr).not.toContain('stopped before all work was done');
  });

  it('names the folder that it needs, if it cannot make one', async () => {
    const file = join(scratchFolder(), 'file');
    writeFileSync(file, '');
    await expect(nodeIn(file)).rejects.toMatchObject({
      code: 'STORE_FAILED',
      message: expect.stringContaining('dataDir'),
    });
  });
});
