#!/usr/bin/env node
import { CommanderError } from 'commander';
import { type ErrorCode, isCallboardError } from '../base/errors.js';
import { EXIT, flushOutput, guardOutput, warn } from './output.js';
import { createProgram } from './program.js';

const USAGE_CODES: readonly ErrorCode[] = ['INVALID_OPTION', 'INVALID_SUBJECT'];

function report(error: unknown): number {
  // Commander has already said what was wrong.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  const expected = isCallboardError(error) ? error : undefined;
  const text = expected
    ? `CallboardError [${expected.code}]: ${expected.message}`
    : String((error as Error)?.stack ?? error);
  warn(...text.split('\n').map((line, index) => (index > 0 ? `  ${line}` : line)));
  return expected && USAGE_CODES.includes(expected.code) ? EXIT.usage : EXIT.failed;
}

guardOutput();
process.setSourceMapsEnabled(true);
try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
await flushOutput();
// An agents module may have opened connections or timers that would keep the process alive.
process.exit();
