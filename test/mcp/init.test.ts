import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { cli, fromRoot, scratchFolder, startCli, startNode } from '../cli/child.js';
import { linkPackages, tsc } from './project.js';

const folder = scratchFolder();
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

it('writes a project that compiles, passes its test, replays and runs', { tags: 'slow' }, async () => {
  const cwd = join(folder, 'new', 'My Doors');
  expect(await cli(['init', cwd])).toMatchObject({ code: 0 });
  expect(read(cwd, 'agents.ts').match(/.+/g)).toHaveLength(20);
  for (const file of ['agents.ts', 'policy.ts'])
    expect(read(fromRoot('docs/guide/first-agent.md'))).toContain(read(cwd, file));
  const { name, scripts, dependencies, devDependencies } = JSON.parse(read(cwd, 'package.json'));
  expect([name, dependencies.callboard]).toEqual(['my-doors', `file:${fromRoot('').slice(0, -1)}`]);
  linkPackages(cwd, Object.keys({ ...dependencies, ...devDependencies }));

  expect(await tsc(cwd)).toMatchObject({ stdout: '', code: 0 });
  const tested = await startNode([join(cwd, 'node_modules/tsx/dist/cli.mjs'), ...scripts.test.split(' ').slice(1)], {
    cwd,
  }).ended;
  expect(tested).toMatchObject({ code: 0, stdout: expect.stringContaining('pass 3') });
  const replayed = await cli(['replay', 'agents.ts', 'events.jsonl', '--json'], { cwd });
  expect(replayed.json().calls).toEqual({ 'door.unlock': { allow: 1, require_approval: 1, deny: 1 } });

  const running = startCli([...scripts.start.split(' ').slice(1), '--workers', '1'], { cwd });
  await running.until(/"msg":"ready"/);
  await cli(['publish', 'doors.requests', 'events.jsonl'], { cwd });
  await running.until(/unlocked { door: 'lobby', badge: 'b1' }/);
  running.child.kill();
  expect(await running.ended).toMatchObject({ code: 0 });
});

it('writes nothing if one of its sources is there, and keeps the settings that a folder has', async () => {
  const [taken, begun] = [join(folder, 'taken'), join(folder, 'begun')];
  for (const [where, file] of [
    [taken, 'policy.ts'],
    [begun, 'package.json'],
  ]) {
    mkdirSync(where);
    writeFileSync(join(where, file), '{}');
  }
  expect(await cli(['init'], { cwd: taken })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already has policy.ts'),
  });
  expect(readdirSync(taken)).toEqual(['policy.ts']);
  expect((await cli(['init', begun, '--json'])).json()).toMatchObject({
    kept: ['package.json'],
    written: expect.arrayContaining(['agents.ts']),
  });
  expect([read(taken, 'policy.ts'), read(begun, 'package.json')]).toEqual(['{}', '{}']);
});
