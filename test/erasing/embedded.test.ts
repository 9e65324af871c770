import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { deferred } from '../../src/base/deferred.js';
import { cli } from '../cli/child.js';
import { startProgram } from '../support/programs.js';
import { eventually, expectBalanced, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { agents, backupWith, filesWith, fill, KEY, policy, SECRET, STAYS, services } from './support.js';

const start = (dataDir: string, more = {}) => startSystem({ agents, policy, services, dataDir, ...more });

it.each([true, false])(
  'leaves no byte of a purged actor in a folder or a backup, with sync %s',
  { tags: 'slow' },
  async (sync) => {
    const dataDir = scratchFolder();
    const where = ['--data-dir', dataDir];
    const system = await start(dataDir, { sync, partitions: 2 });
    const actors = await fill(system);
    const others = await backupWith(where, [STAYS]);
    expect(filesWith(dataDir, [SECRET])).toEqual(['store.mdb']);
    expect(new Set((await backupWith(where)).map((line) => line[0]))).toEqual(new Set('abcdfghilnqrtuwy'));

    await Promise.all(actors.map(([agent, key]) => system.purge(agent, key)));
    expect(filesWith(dataDir)).toEqual(['store.mdb']);
    await system.compact();

    expect(filesWith(dataDir)).toEqual([]);
    expect(await backupWith(where)).toEqual([]);
    const rowsOf = (lines: string[]) =>
      lines.flatMap((line) => line.split('\x1f')).filter((row) => row.includes(STAYS));
    expect(rowsOf(await backupWith(where, [STAYS]))).toHaveLength(rowsOf(others).length);
    expect((await system.inspect('customer', 'other-0'))?.context.notes).toContain(STAYS);
    expectBalanced(await system.stats());
    await system.stop({ timeoutMs: 100 });
    expect(filesWith(dataDir)).toEqual([]);
  },
);

it('compacts by itself after compactAfterMs, also if it was restarted meanwhile', { tags: 'slow' }, async () => {
  const dataDir = scratchFolder();
  const first = await start(dataDir);
  await first.send('customer', KEY, { type: 'note', data: SECRET });
  await first.purge('customer', KEY);
  await first.stop();
  expect(filesWith(dataDir)).toEqual(['store.mdb']);
  await start(dataDir, { compactAfterMs: 100 });
  await eventually(() => expect(filesWith(dataDir)).toEqual([]));
});

it('does not write the store anew unless something was purged', async () => {
  const dataDir = scratchFolder();
  const system = await start(dataDir);
  const inode = () => statSync(join(dataDir, 'store.mdb')).ino;
  await system.purge('customer', KEY);
  const before = inode();
  await system.compact();
  const after = inode();
  await system.send('customer', 'other', { type: 'note', data: STAYS });
  await system.compact();
  expect([after === before, inode()]).toEqual([false, after]);
});

it('still delivers what waits for a durable subscription, and says so until that is gone too', {
  tags: 'slow',
}, async () => {
  const dataDir = scratchFolder();
  const system = await start(dataDir, { partitions: 2 });
  const [heard, awake] = [[] as unknown[], deferred()];
  system.subscribe('shouted', ({ data }) => awake.promise.then(() => void heard.push(data)), { durable: 'slow' });
  await system.send('customer', KEY, { type: 'shout', data: SECRET });
  await system.purge('customer', KEY);
  await expect(system.compact()).rejects.toMatchObject({
    code: 'CONFLICT',
    message: expect.stringContaining('"slow"'),
  });
  expect(filesWith(dataDir)).toEqual(['store.mdb']);
  awake.resolve();
  await eventually(() => system.compact());
  expect([heard, filesWith(dataDir)]).toEqual([[SECRET], []]);
});

it('purges and compacts from the command line, which names its user in the audit trail', { tags: 'slow' }, async () => {
  const dataDir = scratchFolder();
  const system = await start(dataDir);
  await system.send('customer', KEY, { type: 'note', data: SECRET });
  expect(await cli(['purge', 'customer', KEY, '--data-dir', dataDir])).toMatchObject({ code: 0 });
  expect(await system.audit.list({ key: KEY })).toMatchObject([{ outcome: 'purge', caller: expect.any(String) }]);
  await system.stop();
  expect(filesWith(dataDir)).toEqual(['store.mdb']);
  expect(await cli(['compact', '--data-dir', dataDir, '--agents', agents])).toMatchObject({ code: 0 });
  expect(filesWith(dataDir)).toEqual([]);
});

it('keeps who purged a key, and finishes with it, through an import with other partitions', {
  tags: 'slow',
}, async () => {
  const [dataDir, copy, file] = [scratchFolder(), scratchFolder(), join(scratchFolder(), 'backup')];
  const system = await start(dataDir);
  const keys = upTo(8).map((n) => `${KEY}-${n}`);
  await Promise.all(keys.map((key) => system.purge('customer', key, { caller: 'desk' })));
  await cli(['export', file, '--data-dir', dataDir]);
  expect(await cli(['import', file, '--data-dir', copy, '--partitions', '5'])).toMatchObject({ code: 0 });
  const imported = await start(copy);
  for (const key of keys) expect(await imported.audit.list({ key })).toMatchObject([{ caller: 'desk' }]);
});

it('finishes a purge by itself when it was killed right after the actor was gone', { tags: 'slow' }, async () => {
  const dataDir = scratchFolder();
  const host = fileURLToPath(new URL('./purging-host.js', import.meta.url));
  expect(await startProgram([process.execPath, host, dataDir]).ended).toMatchObject({ signal: 'SIGKILL' });
  expect(new Set((await backupWith(['--data-dir', dataDir])).map((line) => line[0]))).toContain('x');
  const system = await start(dataDir);
  for (const type of ['gated', 'note']) await system.send('customer', KEY, { type, data: 'new' });
  await system.compact();
  expect(filesWith(dataDir, [SECRET])).toEqual([]);
  expect(await system.inspect('customer', KEY)).toMatchObject({ value: 'gated' });
  const mail = (await backupWith(['--data-dir', dataDir])).filter((line) => line.startsWith('h'));
  expect(mail).toEqual([expect.stringContaining('"data":"new"')]);
});

it('loses no event to compactions that run beside the turns, or that are killed', {
  tags: 'slow',
  timeout: 120_000,
}, async () => {
  const dataDir = scratchFolder();
  const host = fileURLToPath(new URL('./compacting-host.js', import.meta.url));
  let acknowledged = 0;
  // The host kills itself at the given step of its third compaction.
  for (const step of ['copy', 'store.mdb', 'store.mdb-lock', 'never']) {
    const { lines, signal, stderr } = await startProgram([process.execPath, host, dataDir, step]).ended;
    expect([signal, stderr]).toEqual([step === 'never' ? null : 'SIGKILL', '']);
    expect(Number(lines[0])).toBeGreaterThanOrEqual(acknowledged);
    acknowledged = Number(lines.at(-1));
  }
  expect(filesWith(dataDir)).toEqual([]);
  expect(readdirSync(dataDir).sort()).toEqual(['owner', 'store.mdb', 'store.mdb-lock']);
});
