import { spawnSync } from 'node:child_process';
import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { createSystem } from 'callboard';
import { afterEach, expect, it, vi } from 'vitest';
import { fromRoot } from '../cli/child.js';
import { scratchFolder, startSystem } from '../support/systems.js';

const options = { agents: fromRoot('test/system/fixtures/slow.js'), durable: false, workers: 1 };
afterEach(() => void vi.unstubAllEnvs());

it("removes a temporary store at the stop, and a killed process's at a later start, but no live one", {
  tags: 'slow',
}, async () => {
  const tmp = scratchFolder();
  vi.stubEnv('TMPDIR', tmp);
  const root = join(tmp, `callboard-${process.getuid!()}`);
  const program = `await (await import('callboard')).createSystem(${JSON.stringify(options)}); process.kill(process.pid, 9)`;
  spawnSync(process.execPath, ['--input-type=module', '-e', program], { cwd: fromRoot('.') });
  const [dead] = readdirSync(root);
  const live = await startSystem(options);
  expect(readdirSync(root)).toHaveLength(2);
  for (const name of readdirSync(root)) utimesSync(join(root, name), 1, 1);

  await (await startSystem(options)).stop();
  expect(readdirSync(root)).toEqual([expect.not.stringContaining(dead!)]);
  await live.stop();
  expect(readdirSync(root)).toEqual([]);
});

it('names TMPDIR if it cannot make a temporary store', async () => {
  vi.stubEnv('TMPDIR', fromRoot('package.json'));
  await expect(createSystem(options)).rejects.toThrow(/temporary store.*Set TMPDIR/);
});
