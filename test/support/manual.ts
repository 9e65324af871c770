import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';

const fromRoot = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Writes the TypeScript files that these pages show to a folder, which lasts as long as the test file. */
export function filesOfManual(...pages: string[]): string {
  // Inside the checkout, so that their imports resolve to this build. `.tools` may be a link to another checkout's.
  mkdirSync(fromRoot('.manual'), { recursive: true });
  const folder = mkdtempSync(fromRoot('.manual/files-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  for (const page of pages) {
    const blocks = readFileSync(fromRoot(`docs/${page}`), 'utf8').matchAll(/```ts[^\n]*\n(\/\/ (\S+)\n.*?)```/gs);
    for (const [, text, name] of blocks) writeFileSync(join(folder, name!), text!);
  }
  return folder;
}
