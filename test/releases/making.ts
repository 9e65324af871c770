// What the scripts that make a release's stores share. Their one argument is a built checkout of that release.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { gunzipSync, gzipSync } from 'node:zlib';
import { createTar } from 'nanotar';

assert(process.argv[2], 'Give the path of a built checkout of the release.');
export const checkout = resolve(process.argv[2]);
export const here = fileURLToPath(new URL('.', import.meta.url));
export const target = join(here, JSON.parse(fs.readFileSync(join(checkout, 'package.json'), 'utf8')).version);
export const scratch = fs.mkdtempSync(join(tmpdir(), 'callboard-release-'));
export const jetstream = { leaseMs: 1000 };

export async function runUntilKilled(script: string, settings: object, env: object = {}): Promise<void> {
  const args = [script, JSON.stringify(settings)];
  const child = spawn(process.execPath, args, { stdio: 'inherit', timeout: 40_000, env: { ...process.env, ...env } });
  const [, signal] = await once(child, 'close');
  assert.equal(signal, 'SIGKILL', `the run with ${args[1]} did not reach its end`);
}

function checkAnonymous(bytes: Buffer): void {
  for (const text of [scratch, checkout, here, 'file://', `"${hostname()}"`])
    assert(!bytes.includes(text), `a store holds ${JSON.stringify(text)}`);
}

export function archive(folder: string, name: string): void {
  const files = (fs.readdirSync(folder, { recursive: true }) as string[])
    .filter((path) => fs.statSync(join(folder, path)).isFile())
    .sort()
    .map((path) => ({ name: path, data: fs.readFileSync(join(folder, path)) }));
  const tar = Buffer.from(createTar(files));
  checkAnonymous(tar);
  fs.writeFileSync(join(target, `${name}.tar.gz`), gzipSync(tar, { level: 9 }));
}

/** Has the release make a backup, which must have a line for each of `records`. */
export async function exported(name: string, flags: string[], records: Record<string, RegExp>) {
  const file = join(scratch, `${name}.backup`);
  await promisify(execFile)(process.execPath, [join(checkout, 'dist/cli/main.js'), 'export', file, ...flags]);
  const bytes = gunzipSync(fs.readFileSync(file));
  checkAnonymous(bytes);
  const text = bytes.toString();
  for (const [what, line] of Object.entries(records)) assert(line.test(text), `${name} lacks ${what}`);
  return { file, text };
}

export async function making(make: () => Promise<void>): Promise<void> {
  try {
    fs.mkdirSync(target, { recursive: true });
    await make();
    await promisify(execFile)('npx', ['biome', 'format', '--write', target], { cwd: here });
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}
