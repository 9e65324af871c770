import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';

// These are for the small files beside the store that describe running processes. A power cut can leave such a file
// empty, but it also ends those processes, so a file that cannot be parsed counts as absent.

export function readJsonFile<Value>(file: string): Value | undefined {
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}

/** A reader sees the old content or the new, never a part. */
export function writeJsonFile(file: string, value: unknown): void {
  writeFileSync(`${file}.new`, JSON.stringify(value), { flush: true });
  renameSync(`${file}.new`, file);
}
