import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { createTar } from 'nanotar';
import { describe, expect, it, onTestFinished } from 'vitest';
import { loggerOf } from '../../../src/base/log.js';
import type { Policy } from '../../../src/gate/policy/policy.js';
import { call, dataWith, folderWith, load, NO_CALLS, POLICIES, run, unlock, WASM } from './support.js';

const BUILD = 'opa build -t wasm -e callboard/decision -o policy.tar.gz';
const PATIENT = { timeout: 30_000 };

const effectOf = async (policy: Policy, seconds: number) => (await policy.decide(unlock(seconds), NO_CALLS)).effect;
const fileOf = (content: string | Uint8Array) => join(folderWith({ policy: content }), 'policy');
const beside = (data: string | Uint8Array) => folderWith({ 'policy.wasm': WASM, 'data.json': data });
const bundleOf = (files: Record<string, string | Uint8Array>) =>
  gzipSync(createTar(Object.entries(files).map(([name, data]) => ({ name, data }))));
const invalid = (words: string) => ({ code: 'INVALID_POLICY', message: expect.stringContaining(words) });

describe('a .wasm file', () => {
  it('works alone, with the limits that it was built with', async () => {
    const policy = await load(pathToFileURL(fileOf(WASM)));
    expect(await policy.decide(unlock(300), NO_CALLS)).toMatchObject({
      effect: 'allow',
      revision: expect.stringMatching(/^[0-9a-f]{12}$/),
    });
    expect(await effectOf(policy, 301)).toBe('deny');
  });

  it('takes the data.json beside it instead, as Windows saves it too', async () => {
    const policy = await load(join(beside(`\ufeff${dataWith(10)}\r\n`), 'policy.wasm'));
    expect([await effectOf(policy, 10), await effectOf(policy, 11)]).toEqual(['allow', 'deny']);
  });

  it('denies with the reason when that data lacks the limits', async () => {
    const policy = await load(join(beside('{"buildings":{}}'), 'policy.wasm'));
    expect(await policy.decide(unlock(5), NO_CALLS)).toMatchObject({
      effect: 'deny',
      reason: expect.stringMatching(/lacks/),
    });
  });

  it.each(['', '{"a":1,}', '[]', Buffer.from('{"a":"ü"}', 'latin1')])('refuses the data %j', async (data) => {
    await expect(load(join(beside(data), 'policy.wasm'))).rejects.toMatchObject(invalid('data.json" must be a JSON'));
  });

  it('denies NaN, and takes a large input and the deepest one allowed', async () => {
    const policy = await load(fileOf(WASM));
    expect((await policy.decide(unlock(Number.NaN), NO_CALLS)).reason).toContain('duration_seconds" is NaN');
    const deep = Array.from({ length: 126 }).reduce((inner) => ({ inner }), 1);
    for (const extra of [deep, 'ü\n'.repeat(4_000_000), 1]) {
      expect((await policy.decide(call('get_status', { door_id: 'a', extra }), NO_CALLS)).effect).toBe('allow');
    }
  });
});

describe('a bundle', () => {
  it("has its own data, and its manifest's revision or else a hash", async () => {
    const files = { '/policy.wasm': WASM, '/data.json': dataWith(10) };
    const named = await load(fileOf(bundleOf({ ...files, '/.manifest': '{"revision":"v7"}' })));
    expect(await named.decide(unlock(11), NO_CALLS)).toMatchObject({ effect: 'deny', revision: 'v7' });
    const unnamed = await load(fileOf(bundleOf({ ...files, '/.manifest': '{"revision":""}' })));
    expect((await unnamed.decide(unlock(11), NO_CALLS)).revision).toMatch(/^[0-9a-f]{12}$/);
  });

  it('is refused with an error of ours, however it is damaged', async () => {
    const tar = createTar([
      { name: 'data.json', data: '{}' },
      { name: 'policy.wasm', data: WASM.subarray(0, 600) },
    ]);
    const edits = fc.array(fc.tuple(fc.nat(1500), fc.constantFrom(0, 45, 55, 76, 120, 255)), { maxLength: 60 });
    const property = fc.asyncProperty(edits, async (changes) => {
      const damaged = tar.slice();
      for (const [at, byte] of changes) damaged[at] = byte;
      await expect(load(fileOf(gzipSync(damaged)))).rejects.toMatchObject({ code: 'INVALID_POLICY' });
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });
});

it.each([
  ['Rego source', () => '/my rules/a.rego', `${BUILD} '/my rules/a.rego'`],
  ['a folder', () => POLICIES, 'is a folder'],
  ['a missing file', () => join(POLICIES, 'none.wasm'), 'none.wasm" does not exist'],
  ['an empty file', () => fileOf(''), 'is neither'],
  ['half a module', () => fileOf(WASM.subarray(0, 5000)), 'is damaged'],
  ['a module that is not Rego', () => fileOf(WASM.subarray(0, 8)), 'not compiled Rego'],
  ['half a bundle', () => fileOf(bundleOf({ 'policy.wasm': WASM }).subarray(0, 5000)), 'is damaged'],
  ['a bundle of source', () => fileOf(bundleOf({ 'a.rego': 'package a' })), 'holds no policy.wasm'],
  ['unmerged data', () => fileOf(bundleOf({ 'policy.wasm': WASM, 'a/data.yaml': 'b: 1' })), '"a/data.yaml"'],
])('refuses %s and gives the command', async (_, path, words) => {
  const error = await load(path()).catch((thrown) => thrown);
  expect(error).toMatchObject(invalid(words));
  expect(error.message).toContain(BUILD);
});

describe('reloading', () => {
  it('takes a good change, and keeps the old policy through a broken one or vanished data', async () => {
    const folder = beside(dataWith(10));
    const policy = await load(join(folder, 'policy.wasm'));
    const before = await policy.decide(unlock(20), NO_CALLS);
    writeFileSync(join(folder, 'data.json'), '{');
    await expect(policy.reload()).rejects.toMatchObject(invalid('data.json'));
    rmSync(join(folder, 'data.json'));
    await expect(policy.reload()).rejects.toMatchObject(invalid('is gone'));
    expect(await policy.decide(unlock(20), NO_CALLS)).toEqual(before);

    writeFileSync(join(folder, 'data.json'), dataWith(20));
    await policy.reload();
    const after = await policy.decide(unlock(20), NO_CALLS);
    expect([before.effect, after.effect]).toEqual(['deny', 'allow']);
    expect(after.revision).not.toBe(before.revision);
  });

  it('logs a broken file, then follows its replacement by rename', { tags: 'slow' }, async () => {
    const errors: unknown[] = [];
    const logger = loggerOf((level, fields) => level === 'error' && errors.push(fields.reason));
    const path = fileOf(WASM);
    const policy = await load(path, { watch: true, logger });
    onTestFinished(policy.close);
    writeFileSync(path, 'broken');
    await expect.poll(() => errors, PATIENT).toEqual([expect.stringContaining('is neither')]);
    expect(await effectOf(policy, 20)).toBe('allow');
    renameSync(fileOf(bundleOf({ 'policy.wasm': WASM, 'data.json': dataWith(10) })), path);
    await expect.poll(() => effectOf(policy, 20), PATIENT).toBe('deny');
  });

  it('follows a swapped link to its folder', async () => {
    const folder = folderWith({});
    symlinkSync(beside(dataWith(10)), join(folder, 'current'), 'dir');
    const policy = await load(join(folder, 'current/policy.wasm'), { watch: true });
    onTestFinished(policy.close);
    symlinkSync(beside(dataWith(20)), join(folder, 'next'), 'dir');
    renameSync(join(folder, 'next'), join(folder, 'current'));
    await expect.poll(() => effectOf(policy, 20), PATIENT).toBe('allow');
  });

  it('lets the process exit while it watches', async () => {
    const script = `
      import { loadPolicy } from '${new URL('../../../src/gate/policy/load-policy.ts', import.meta.url)}';
      await loadPolicy(process.argv[1], { logger: console, watch: true });`;
    const { stdout } = await run(
      process.execPath,
      ['--import', 'tsx', '--input-type=module', '-e', script, fileOf(WASM)],
      PATIENT,
    );
    expect(stdout).toContain('policy loaded');
  });
});
