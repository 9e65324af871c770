import { printable } from '../base/printable.js';
import { toJson } from '../event/to-json.js';

export const EXIT = { ok: 0, failed: 1, usage: 2 } as const;

const writeOut = process.stdout.write.bind(process.stdout);

const block = (lines: readonly string[]): string => lines.map((line) => `${printable(line)}\n`).join('');

/** Writes lines of the command's result. */
export function print(lines: readonly string[]): void {
  writeOut(block(lines));
}

export function printJson(value: unknown): void {
  print(toJson(value, 2).split('\n'));
}

/** Writes lines to standard error. */
export function warn(...lines: string[]): void {
  process.stderr.write(block(lines));
}

/** Sends what the agents' code prints to standard error, so that standard output holds the result alone. */
export function reserveStdout(): void {
  process.stdout.write = process.stderr.write.bind(process.stderr);
}

/** Aborts when the output's reader has gone, for a command that would otherwise print for ever. */
export const outputClosed = new AbortController();

/** A reader that has gone, such as `head`, is no failure, and must not end a command half done. */
export function guardOutput(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return outputClosed.abort();
    warn(`cannot write the output: ${error.message}`);
    process.exit(EXIT.failed);
  });
}

/** Resolves when a pipe has taken all that was written, which `process.exit` would otherwise cut short. */
export async function flushOutput(): Promise<void> {
  await new Promise((resolve) => writeOut('', () => setImmediate(resolve)));
  await new Promise((resolve) => process.stderr.write('', resolve));
}
